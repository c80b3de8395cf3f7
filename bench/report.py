"""The figures, as Markdown tables and as JSON."""

import statistics
from dataclasses import asdict, dataclass, field
from typing import Any

OURS = "tilewright"
OUR_CUTILE = "cutile"
MODEL_FAMILIES = ("models", "model-compile", "model-load", "model-memory")
TORCH_FAMILIES = ("pytorch", "pytorch-compile")
FAMILIES = (
    *("large", "odd", "fused", "bandwidth", "attention", "convolution"),
    *("operators", "memory", "overheads", "compile"),
    *MODEL_FAMILIES,
    "scaling",
    *TORCH_FAMILIES,
)

# On the CPU these families aim at twice the fastest peer. No code can reach that where a peer is
# close to the machine's limit, so a row at 90% of its limit counts as twice.
_AIM_AT_TWICE = ("odd", "fused", "attention")


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0]


@dataclass
class Row:
    family: str
    name: str
    # Of one call, by system.
    seconds: dict[str, float] = field(default_factory=dict)
    # Why a system was not timed.
    failures: dict[str, str] = field(default_factory=dict)
    flops: int = 0
    bytes: int = 0
    # The longer of its dots at the peak rate, and of a copy of the bytes it reads and writes.
    limit_seconds: float | None = None
    # The families of memory have these in place of times.
    peak_bytes: dict[str, int] = field(default_factory=dict)
    allowed_bytes: int = 0
    # How many times each cost grows when the program becomes ten times as long.
    growth: dict[str, float] = field(default_factory=dict)

    @property
    def ratio(self) -> float | None:
        """How many times faster, or smaller, than the best peer."""
        costs = self.seconds or self.peak_bytes
        peers = [cost for name, cost in costs.items() if name not in (OURS, OUR_CUTILE)]
        return min(peers) / costs[OURS] if peers and OURS in costs else None

    @property
    def share_of_limit(self) -> float | None:
        if OURS in self.peak_bytes and self.allowed_bytes:
            return self.peak_bytes[OURS] / self.allowed_bytes
        if self.limit_seconds is None or OURS not in self.seconds:
            return None
        return self.limit_seconds / self.seconds[OURS]


def _geometric_mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.geometric_mean(known) if known else None


def summarize(rows: list[Row], device: str) -> dict[str, float]:
    """Of the rows of one family."""
    family = rows[0].family
    ratios = [row.ratio for row in rows]
    figures = {
        "geometric mean": _geometric_mean(ratios),
        "lowest ratio": min(filter(None, ratios), default=None),
        "mean share of limit": _geometric_mean([row.share_of_limit for row in rows]),
    }
    if device == "cpu" and family in _AIM_AT_TWICE:
        figures["with 90% of limit as 2×"] = _geometric_mean(
            [
                max(row.ratio, 2) if row.ratio and (row.share_of_limit or 0) >= 0.9 else row.ratio
                for row in rows
            ]
        )
    if family == "compile" and (times := [r.seconds[OURS] for r in rows if OURS in r.seconds]):
        figures["median seconds"] = statistics.median(times)
    for cost in dict.fromkeys(cost for row in rows for cost in row.growth):
        figures[f"worst {cost}"] = max(row.growth.get(cost, 0) for row in rows)
    return {name: value for name, value in figures.items() if value is not None}


def as_json(machine: str, device: str, seed: int | None, rows: list[Row]) -> dict[str, Any]:
    families = dict.fromkeys(row.family for row in rows)
    return {
        "machine": machine,
        "device": device,
        "fresh": seed,
        "rows": [asdict(r) | {"ratio": r.ratio, "share_of_limit": r.share_of_limit} for r in rows],
        "families": {f: summarize([r for r in rows if r.family == f], device) for f in families},
    }


def _cost(row: Row, system: str) -> str:
    if system in row.failures:
        return "failed"
    if system in row.peak_bytes:
        return f"{row.peak_bytes[system] / 1e6:.1f} MB"
    if (seconds := row.seconds.get(system)) is None:
        return ""
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:.3g} {unit}"


def _rate(row: Row) -> str:
    if row.allowed_bytes:
        return f"{row.allowed_bytes / 1e6:.1f} MB"
    amount, unit = (row.flops, "GFLOP/s") if row.flops else (row.bytes, "GB/s")
    return f"{amount / row.seconds[OURS] / 1e9:.0f} {unit}" if amount and row.seconds else ""


class Table:
    """Prints the rows of one family as they come."""

    def __init__(self, family: str, device: str, peers: list[str]) -> None:
        self._device = device
        self._systems = [OURS, *peers]
        self._headings = [family, *self._systems, "ratio", "of limit"]
        self._headings.append("limit" if family == "memory" else "rate")
        first = 80 if family == "operators" else 42
        self._widths = [first, *(max(len(name), 8) for name in self._systems), 6, 8, 14]
        self._rows: list[Row] = []

    def _print(self, cells: list[str]) -> None:
        padded = [cell.rjust(width) for cell, width in zip(cells, self._widths, strict=True)]
        print("|", " | ".join([cells[0].ljust(self._widths[0]), *padded[1:]]), "|", flush=True)

    def add(self, row: Row) -> None:
        if not self._rows:
            print()
            self._print(self._headings)
            self._print(["-" * self._widths[0], *("-" * (w - 1) + ":" for w in self._widths[1:])])
        self._rows.append(row)
        self._print(self._cells(row))

    def _cells(self, row: Row) -> list[str]:
        costs = [_cost(row, system) for system in self._systems]
        ratio = f"{row.ratio:.2f}×" if row.ratio else ""
        share = f"{row.share_of_limit:.0%}" if row.share_of_limit else ""
        return [row.name, *costs, ratio, share, _rate(row)]

    def finish(self) -> None:
        if not self._rows:
            return
        figures = summarize(self._rows, self._device)
        print("\n" + "; ".join(f"{name}: {value:.3g}" for name, value in figures.items()))
        for row in self._rows:
            for system, reason in row.failures.items():
                print(f"{system} failed on {row.name}: {reason}")
