// The functions that expandMath() spells out. Floats are f32 or f64.
#pragma once

#include "backend/math/Floats.h"

namespace tw::vector_math {

// Exponentials.cpp
Expr exp(Expr x);
/// For an x that is at most 0, or NaN.
Expr expOfNotPositive(Expr x);
Expr exp2(Expr x);
/// Of an f64, in f32.
Expr narrowedExp2(Expr x);
Expr expm1(Expr x);
Expr sinh(Expr x);
Expr cosh(Expr x);
Expr tanh(Expr x);
Expr erf(Expr x);
Expr erfc(Expr x);
/// In f64, and rounded almost as well as can be.
Expr exp(const Pair &x);

// Logarithms.cpp
Expr log(Expr x);
Expr log2(Expr x);
Expr log10(Expr x);
Expr log1p(Expr x);
Expr asinh(Expr x);
Expr acosh(Expr x);
Expr atanh(Expr x);
Expr cbrt(Expr x);
/// `exponent` is a float or a signed integer.
Expr pow(Expr base, Expr exponent);

// Trigonometry.cpp
Expr sin(Expr x);
Expr cos(Expr x);
Expr tan(Expr x);

// Angles.cpp
Expr asin(Expr x);
Expr acos(Expr x);
Expr atan(Expr x);
Expr atan2(Expr y, Expr x);

// Exact.cpp
Expr fmod(Expr x, Expr y);
Expr integerPower(Expr base, Expr exponent);
Expr fromBFloat16(Expr x);
/// To f32.
Expr fromFloat8(Expr x);
/// To a float of 8 or 16 bits.
Expr narrow(Expr x, mlir::Type element);

} // namespace tw::vector_math
