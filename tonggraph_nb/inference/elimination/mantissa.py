"""Numbers outside the range of floats, as mantissa × 2^exponent with an integer exponent."""

import decimal
import math
from decimal import Decimal

import numpy as np

from tonggraph_nb.model.records import Floats, Ints

type Number = float | Decimal
"""A `Decimal` only if the value is outside the range of floats."""

# The exponents of normal floats, which have full precision, for a mantissa in [½, 1).
_MIN_EXPONENT, _MAX_EXPONENT = -1021, 1024
# Any larger shift gives 0 or infinity. Shifts are clipped because ldexp takes 32 bits on Windows.
_MAX_SHIFT = 2000
_DECIMAL_CONTEXT = decimal.Context(prec=17, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)


def renormalize_mantissa(mantissa: Floats, exponent: Ints) -> tuple[Floats, Ints | None]:
    """Scale each mantissa into [½, 1), or return (floats, None) if every value is in range."""
    mantissa, carry = np.frexp(mantissa)
    exponent = np.asarray(np.where(mantissa > 0, exponent + carry, 0), np.int64)
    if exponent.min() >= _MIN_EXPONENT and exponent.max() <= _MAX_EXPONENT:
        return to_floats(mantissa, exponent), None
    return mantissa, exponent


def to_floats(mantissa: Floats, exponent: Ints) -> Floats:
    """Evaluate mantissa × 2^exponent. A value that is out of range becomes 0 or infinity."""
    with np.errstate(over="ignore", under="ignore"):
        shift = np.minimum(np.maximum(exponent, -_MAX_SHIFT), _MAX_SHIFT)
        return np.asarray(np.ldexp(mantissa, shift.astype(np.int32)))


def to_number(mantissa: float, exponent: int) -> Number:
    """Evaluate mantissa × 2^exponent without underflow or overflow."""
    if _MIN_EXPONENT <= exponent <= _MAX_EXPONENT:
        return math.ldexp(mantissa, int(exponent))
    return _DECIMAL_CONTEXT.multiply(Decimal(mantissa), _DECIMAL_CONTEXT.power(2, int(exponent)))
