import functools
import os
import time

import numba
import pytest

from milk._runtime import precompile
from milk._runtime.precompile import precompiling
from milk._runtime.threads import one_thread


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setattr("milk._runtime.threads._max_threads", 2)
    monkeypatch.setattr(precompile, "_WORKER_BYTES", 1)


@pytest.fixture
def started(monkeypatch):
    """The worker processes, as they are started."""
    processes, start = [], precompile.subprocess.Popen

    def record(*args, **options):
        processes.append(start(*args, **options))
        return processes[-1]

    monkeypatch.setattr(precompile.subprocess, "Popen", record)
    return processes


def compile_something(module="milk.example"):
    def function():
        return 1

    function.__module__ = module
    return numba.njit(function)()


def test_a_worker_runs_the_examples_from_the_last_and_past_a_failure(tmp_path, started, monkeypatch):
    (tmp_path / "pickle.py").write_text("raise SystemExit")  # the current folder is not imported from
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [each for each in precompile.sys.path if each not in ("", ".")])
    with precompiling([functools.partial(os.mkdir, name) for name in ("first/second", "no/such", "first")]):
        assert compile_something() == compile_something() == 1
        (worker,) = started
        assert worker.wait(120) == 0
    assert (tmp_path / "first" / "second").is_dir()


def test_workers_end_with_the_block_even_if_it_fails(started):
    with pytest.raises(ZeroDivisionError), precompiling([functools.partial(time.sleep, 600)]):
        compile_something() / 0
    assert [bool(worker.returncode) for worker in started] == [True]


def test_no_worker_starts_unless_it_can_help(started, monkeypatch):
    with precompiling([int]):
        compile_something("someone.else")
    with one_thread(), precompiling([int]):
        compile_something()
    with precompiling([]), precompiling([int]):
        compile_something()
    monkeypatch.setattr("sys.executable", "/usr/bin/uwsgi")
    with precompiling([int]):
        compile_something()
    assert not started


def test_the_work_goes_on_if_no_worker_can_start(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.executable", str(tmp_path / "python"))
    with precompiling([int]):
        assert compile_something() == 1
