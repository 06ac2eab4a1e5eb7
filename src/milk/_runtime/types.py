"""Names for the arrays that pass between the modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]
type Index = int | np.intp
"""Pass a constant to a compiled function as `np.intp(3)`, since a bare `3` compiles it again for that value."""
