"""Powers of two and the exponential function, on panels."""

import math
from typing import Any

from hmmlab.engines.native.simd import exponent_as_low_bits, low_bits_as_exponent, maximum, minimum, rounded
from hmmlab.jit import helper

LOG_2 = math.log(2)
_LOG_2_REST = 2.3190468138462996e-17  # log 2 - LOG_2
_BIASED = 2.0**52 + 1023
_TAYLOR = tuple(1 / math.factorial(n) for n in range(12, -1, -1))
_TAYLOR_FIRST = 1 / math.factorial(13)


@helper
def power_of_two(whole: Any) -> Any:
    """2^whole for whole numbers up to 1023; 0, never a slow denormal, below -1022 and for NaN."""
    return low_bits_as_exponent(maximum(whole, -1023.0) + _BIASED)


@helper
def exponent(x: Any) -> Any:
    """floor(log2 x) for x > 0, and -1023 for 0."""
    return exponent_as_low_bits(x) - _BIASED


@helper
def split_exp(x: Any) -> tuple[Any, Any]:
    """e^x as a mantissa near 1 and a power of two, within an ulp, over all of -inf to 0."""
    whole = rounded(x * (1 / LOG_2))
    # The limits matter only past 2^53, where x holds no fraction, and at -inf.
    rest = minimum(maximum(x - whole * LOG_2 - whole * _LOG_2_REST, -0.5), 0.5)
    series = rest * _TAYLOR_FIRST + _TAYLOR[0]
    for n in range(1, len(_TAYLOR)):
        series = series * rest + _TAYLOR[n]
    return series, whole
