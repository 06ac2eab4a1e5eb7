import os
import sys
import threading

import pytest

from milk._runtime.files import check_output, whole_file

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs links, modes and pipes")


def write(path, content, error=None):
    with whole_file(path) as file:
        file.write(content)
        if error:
            raise error


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failed_write_leaves_things_as_they_were(tmp_path, error):
    write(tmp_path / "old", b"kept")
    for name in "old", "new":
        with pytest.raises(error):
            write(tmp_path / name, b"half", error)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"old": b"kept"}


@posix_only
def test_links_and_permissions_survive(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    write(link, b"new")
    assert (link.is_symlink(), real.read_bytes(), real.stat().st_mode & 0o777) == (True, b"new", 0o600)


@posix_only
def test_a_pipe_is_written_and_not_replaced(tmp_path):
    pipe, received = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)
    reader.start()
    check_output(pipe)
    write(pipe, b"through")
    reader.join(5)
    assert received == [b"through"]
    assert pipe.is_fifo()


def test_bad_outputs_are_refused_by_name(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"Cannot write .*out\.csv: its folder does not exist"):
        check_output(tmp_path / "absent" / "out.csv")
    with pytest.raises(IsADirectoryError, match="names a folder"):
        check_output(tmp_path)
    check_output(tmp_path / "fine", tmp_path / "absent")
    assert not list(tmp_path.iterdir())


def test_an_input_is_never_an_output(tmp_path):
    write(tmp_path / "data.csv", b"precious")
    with pytest.raises(ValueError, match="would overwrite the input"):
        check_output(f"{tmp_path}/./data.csv", tmp_path / "data.csv")
