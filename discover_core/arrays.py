"""Names for arrays by what they hold. Shapes stand in each docstring."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
"""Coordinates, scores and probabilities, as float32 or float64."""
Ints: TypeAlias = NDArray[np.integer[Any]]
"""Indices and counts."""
Bytes: TypeAlias = NDArray[np.uint8]
"""Codes of letters, states and bins, and values that are packed into a byte."""
Int8s: TypeAlias = NDArray[np.int8]
"""Rounded vectors and scores, as the integer kernels take them."""
Bools: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]
"""Only for code that works on any dtype."""
