"""Names for the arrays that pass between the modules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Index: TypeAlias = int | np.intp
"""Pass a constant to a compiled function as `np.intp(3)`, since a bare `3` compiles it again for that value."""
