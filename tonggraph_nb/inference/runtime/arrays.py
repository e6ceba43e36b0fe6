"""The array types and the underflow threshold that all kernels share.

A kernel's arrays are 1-D: `Indices`, or `Floats`, `Bools` or `Ints` (`model.records`).
An interpreted kernel receives each as a memoryview, so it may only index it and take its `len`.
"""

import numpy as np
from numpy.typing import NDArray

type Indices = NDArray[np.signedinteger]
"""Integers of any width, such as the int32 offsets that halve a kernel's memory traffic."""

# In a sum above this, the terms lost to underflow (each under 1e-308) are below rounding error.
# Compiled kernels embed the value, so clear numba's cache after changing it.
UNDERFLOW_THRESHOLD = 1e-280
