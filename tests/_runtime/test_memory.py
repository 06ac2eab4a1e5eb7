from types import SimpleNamespace

import numpy as np
import pytest

from milk._core.inputs import as_matrix
from milk._runtime import memory
from milk._runtime.memory import aligned_empty, format_size, may_copy, require_memory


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


@pytest.mark.parametrize(
    ("membership", "limited"),
    [("0::/batch/job", "batch/memory.max"), ("3:cpu:/\n2:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_a_control_groups_limit_counts_and_so_does_what_is_held(tmp_path, monkeypatch, membership, limited):
    monkeypatch.setattr("psutil.Process.memory_info", lambda _: SimpleNamespace(rss=2**29, shared=2**28, vms=0))
    for name, text in {"cgroup": membership, limited: str(2**30)}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "_PROCESS", tmp_path)
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_machine_memory", memory._machine_memory.__wrapped__)
    with pytest.raises(MemoryError, match=r"needs 900\.0 MiB, but only 768\.0 MiB is available"):
        require_memory(900 * 2**20, "The matrix", "")


def test_a_system_without_control_groups_has_a_guard_too(tmp_path, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=2**30))
    monkeypatch.setattr("psutil.Process.memory_info", lambda _: SimpleNamespace(rss=2**29, vms=0))
    monkeypatch.setattr(memory, "_PROCESS", tmp_path)
    monkeypatch.setattr(memory, "_machine_memory", memory._machine_memory.__wrapped__)
    with pytest.raises(MemoryError, match=r"only 512\.0 MiB is available"):
        require_memory(900 * 2**20, "The matrix", "")
