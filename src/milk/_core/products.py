"""Matrix products that use every thread, and give the same bits however many there are."""

import numpy as np

from milk._core.threads import parallel_map, serial_blas
from milk._kernels.types import Floats

_BLOCK = 256  # enough rows for BLAS to run near its peak


def gram(rows: Floats) -> Floats:
    """`rows @ rows.T`, exactly symmetric. `rows` may be a transposed view."""
    count = len(rows)
    products = np.empty((count, count), rows.dtype)
    edges = np.linspace(0, count, -(-count // _BLOCK) + 1).astype(int).tolist()
    blocks = list(map(slice, edges, edges[1:]))

    def fill(pair: tuple[slice, slice]) -> None:
        a, b = pair
        products[a, b] = block = rows[a] @ rows[b].T
        products[b, a] = block.T

    with serial_blas():
        parallel_map(fill, [(a, b) for i, a in enumerate(blocks) for b in blocks[i:]])
    return products
