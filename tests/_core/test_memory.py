import numpy as np
import pytest

from milk._core.inputs import as_matrix
from milk._core.memory import aligned_empty, format_size, may_copy, require_memory


@pytest.mark.parametrize("shape", [(1,), (3, 5), (1000, 7)])
def test_arrays_start_on_a_cache_line(shape):
    array = aligned_empty(shape, np.float32)
    assert (array.shape, array.dtype, array.ctypes.data % 64) == (shape, np.float32, 0)
    assert array.flags.carray


def test_what_cannot_fit_is_refused_with_its_size_and_the_cure():
    require_memory(2**27, "A small matrix", "")
    with pytest.raises(MemoryError, match=r"The matrix needs 1\.2 PiB, but only .* Use fewer rows\.$"):
        require_memory(1.2 * 2**50, "The matrix", "Use fewer rows.")


def test_sizes_at_the_ends_of_the_scale():
    assert list(map(format_size, [0, 1023, 1024, 2**70])) == ["0.0 B", "1023.0 B", "1.0 KiB", "1024.0 EiB"]


def test_no_view_of_a_memory_map_may_be_copied(tmp_path):
    np.save(tmp_path / "rows.npy", np.ones((4, 2)))
    for mode in "r", "r+":
        assert not may_copy(as_matrix(np.load(tmp_path / "rows.npy", mmap_mode=mode)[1:], "rows"))
    assert may_copy(as_matrix(np.load(tmp_path / "rows.npy")[1:], "rows"))
