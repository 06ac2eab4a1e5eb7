"""Names for the arrays that pass between the modules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Index: TypeAlias = int | np.intp
"""A constant is passed to a kernel as `np.intp(3)`, since a bare `3` would compile it again for that value."""
