"""A sparse matrix times a few dense columns."""

from milk._runtime.jit import compiled
from milk._runtime.simd import PART, fma, lane, load_part
from milk._runtime.types import Floats, Ints


@compiled
def multiply(starts: Ints, columns: Ints, values: Floats, dense: Floats, first: int, stop: int, out: Floats) -> None:
    """Multiply the rows from `first` to `stop` of a sparse matrix by `dense`, with one of its columns in each lane.

    starts, columns, values : the sparse matrix, in compressed rows
    dense : its columns × outputs
    out : outputs × its rows
    """
    for i in range(first, stop):
        for block in range(0, len(out), PART):
            count = len(out) - block
            even = odd = load_part(dense, (0, block), 0)
            for entry in range(starts[i], starts[i + 1] - 1, 2):
                even = fma(load_part(dense, (columns[entry], block), count), values[entry], even)
                odd = fma(load_part(dense, (columns[entry + 1], block), count), values[entry + 1], odd)
            if (starts[i + 1] - starts[i]) % 2:
                entry = starts[i + 1] - 1
                even = fma(load_part(dense, (columns[entry], block), count), values[entry], even)
            even += odd
            for output in range(min(count, PART)):
                out[block + output, i] = lane(even, output)
