#!/usr/bin/env python3
"""Fits the polynomials of src/backend/math, and prints its Coefficients.h.

    scripts/fit_math.py | clang-format-22 > src/backend/math/Coefficients.h

Each polynomial minimizes the greatest relative error of the function that it is a part of.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby

from mpmath import mp, mpf

mp.dps = 60
Function = Callable[[mpf], mpf]


@dataclass
class Fit:
    """A polynomial with `terms` coefficients that makes weight * (P - target) small."""

    name: str
    formula: str
    target: Function
    weight: Function
    interval: tuple[float, float]
    terms: int
    bits: int


def remez(fit: Fit) -> tuple[list[mpf], mpf]:
    """The coefficients, lowest first, and the greatest weighted error on a fine grid."""
    low, high = fit.interval
    count = 60 * fit.terms
    grid = [low + (high - low) * (1 - mp.cospi((i + 0.5) / count)) / 2 for i in range(count)]
    points = [(x, fit.target(x), fit.weight(x)) for x in grid]
    nodes = [points[(2 * i + 1) * count // (2 * fit.terms + 2)] for i in range(fit.terms + 1)]
    while True:
        system = [
            [x**power for power in range(fit.terms)] + [(-1) ** i / weight]
            for i, (x, _, weight) in enumerate(nodes)
        ]
        *coefficients, level = mp.lu_solve(system, [target for _, target, _ in nodes])
        errors = [((mp.polyval(coefficients[::-1], p[0]) - p[1]) * p[2], p) for p in points]
        peaks = [
            max(run, key=lambda error: abs(error[0]))
            for _, run in groupby(errors, key=lambda error: error[0] > 0)
        ]
        worst = max(abs(error) for error, _ in peaks)
        if worst < 1.001 * abs(level):
            return coefficients, worst
        while len(peaks) > len(nodes):
            peaks.pop(0 if abs(peaks[0][0]) < abs(peaks[-1][0]) else -1)
        nodes = [point for _, point in peaks]


def odd_log(z: mpf) -> mpf:
    """(log((1 + s) / (1 - s)) - 2s) / s^3, at z = s^2."""
    return 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


def odd_fit(name: str, function: Function, end: float, terms: int, bits: int) -> Fit:
    """For an odd function with slope 1 at 0, from 0 to `end`."""

    def over_r(z: mpf) -> mpf:
        return function(mp.sqrt(z)) / mp.sqrt(z)

    formula = f"{name.lower()}(r) = r + r^3 P(r^2)"
    return Fit(
        name,
        formula,
        lambda z: (over_r(z) - 1) / z,
        lambda z: z / over_r(z),
        (0, end**2),
        terms,
        bits,
    )


def scaled_erfc(t: mpf) -> mpf:
    """(1 + 2z) exp(z^2) erfc(z), at t = z / (z + 4)."""
    z = 4 * t / (1 - t)
    return (1 + 2 * z) * mp.exp(z**2) * mp.erfc(z)


def fits(bits: int) -> list[Fit]:
    single = bits == 32
    half_ln2 = (-0.3467, 0.3467)
    log_range = (0, 0.02944)  # of s^2, for arguments from sqrt(1/2) to sqrt(2)
    octant = (0, 0.63 if single else 0.618)  # of r^2: an inexact reduction overshoots pi/4
    erf_end = 4 if single else 6  # from here on erf rounds to 1
    exp2 = Fit(
        "Exp2",
        "2^f - 1 = f P(f)",
        lambda f: mp.powm1(2, f) / f,
        lambda f: f / mp.powm1(2, f),
        (-0.5, 0.5),
        6 if single else 12,
        bits,
    )
    shared = [
        Fit(
            "Exp",
            "exp(r) = 1 + r P(r)",
            lambda r: mp.expm1(r) / r,
            lambda r: abs(r) / mp.exp(r),
            half_ln2,
            5 if single else 11,
            bits,
        ),
        Fit(
            "ExpMinusOne",
            "expm1(r) = r + r^2 P(r)",
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: r**2 / abs(mp.expm1(r)),
            half_ln2,
            5 if single else 11,
            bits,
        ),
        exp2,
        Fit(
            "Erf",
            "log2(erfc(z)) = z P(z)",
            lambda z: mp.log(mp.erfc(z), 2) / z,
            lambda z: mp.ln2 * z * max(mp.erfc(z), 4 * mp.erfc(erf_end)) / mp.erf(z),
            (0, erf_end),
            8 if single else 24,
            bits,
        ),
        Fit(
            "Log",
            "log((1 + s) / (1 - s)) = 2s + s^3 P(s^2)",
            odd_log,
            lambda z: z / 2,
            log_range,
            3 if single else 7,
            bits,
        ),
        Fit(
            "Sin",
            "sin(r) = r + r^3 P(r^2)",
            lambda z: (mp.sinc(mp.sqrt(z)) - 1) / z,
            lambda z: z / mp.sinc(mp.sqrt(z)),
            octant,
            3 if single else 6,
            bits,
        ),
        Fit(
            "Cos",
            "cos(r) = 1 + r^2 P(r^2)",
            lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
            lambda z: z / mp.cos(mp.sqrt(z)),
            octant,
            4 if single else 7,
            bits,
        ),
        odd_fit("Asin", mp.asin, 0.5, 5 if single else 12, bits),
        odd_fit("Atan", mp.atan, 1, 8 if single else 20, bits),
    ]
    long_log = Fit(
        "LongLog",
        "log((1 + s) / (1 - s)) = 2s + 2/3 s^3 + s^5 P(s^2)",
        lambda z: (odd_log(z) - mpf(2) / 3) / z,
        lambda z: z**2 / 2,
        log_range,
        8,
        bits,
    )
    erfc = Fit(
        "Erfc",
        "(1 + 2z) exp(z^2) erfc(z) = 1 + t P(t - 1/2) with t = z / (z + 4)",
        lambda u: (scaled_erfc(u + 0.5) - 1) / (u + 0.5),
        lambda u: (u + 0.5) / scaled_erfc(u + 0.5),
        (-0.5, 0.375),  # up to z = 28, where erfc is 0
        22,
        bits,
    )
    # The f32 pow works in f64, with these two.
    short_log2 = Fit(
        "ShortLog2",
        "log2((1 + s) / (1 - s)) = s P(s^2)",
        lambda z: (2 + z * odd_log(z)) / mp.ln2,
        lambda z: mp.ln2 / (2 + z * odd_log(z)),
        log_range,
        5,
        bits,
    )
    short_exp2 = replace(exp2, name="ShortExp2", terms=7)
    return shared if single else [*shared, long_log, erfc, short_log2, short_exp2]


def rounded(value: mpf, bits: int) -> mpf:
    with mp.workprec(24 if bits == 32 else 53):
        return +value


def parts(value: mpf, count: int, bits: int) -> list[mpf]:
    """Floats of falling size whose sum is close to `value`."""
    first = rounded(value, bits)
    return [first, *parts(value - first, count - 1, bits)] if count > 1 else [first]


def declare(name: str, values: list[mpf], bits: int) -> None:
    digits = 9 if bits == 32 else 17
    numbers = ", ".join(f"{float(rounded(value, bits)):.{digits}g}" for value in values)
    print(f"inline constexpr double k{name}F{bits}[]{{{numbers}}};")


def main() -> None:
    print("// Written by scripts/fit_math.py. Polynomials start with their constant term.")
    print("#pragma once\n\nnamespace tw::vector_math {")
    for bits in (32, 64):
        print()
        for fit in fits(bits):
            coefficients, error = remez(fit)
            print(f"/// {fit.formula}, to a relative error of {float(error):.1e}")
            declare(fit.name, coefficients, bits)
        print("/// Constants, each as a sum of floats")
        declare("Ln2", parts(mp.ln2, 2, bits), bits)
        declare("HalfPi", parts(mp.pi / 2, 3, bits), bits)
    declare("Log10E", parts(1 / mp.ln10, 2, 64), 64)
    declare("TwoThirds", parts(mpf(2) / 3, 2, 64), 64)
    print("/// 2 / pi in base 2^53, each digit as a fraction")
    with mp.workprec(1400):
        digits = [mp.floor(mp.frac(2 / mp.pi * 2 ** (53 * i)) * 2**53) / 2**53 for i in range(22)]
    declare("TwoOverPi", digits, 64)
    print("\n} // namespace tw::vector_math")


if __name__ == "__main__":
    main()
