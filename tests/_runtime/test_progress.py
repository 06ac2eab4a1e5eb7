import threading

import numba
import pytest

from milk._runtime import progress
from milk._runtime.progress import progress_bar


def test_only_the_outermost_bar_is_drawn(capsys):
    with progress_bar("outer", 1, True) as advance, progress_bar("inner", 1, True):
        advance()
    out, err = capsys.readouterr()
    assert not out
    assert "outer" in err
    assert "100%" in err
    assert "inner" not in err


def test_false_silences_the_bars_inside(capsys):
    with progress_bar("outer", 1, False), progress_bar("inner", 1, True):
        pass
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(("watching", "delay", "shown"), [(True, 0, True), (True, 60, False), (False, 0, False)])
def test_an_unasked_for_bar_needs_a_person_and_a_long_run(monkeypatch, watching, delay, shown):
    drawn = threading.Event()
    monkeypatch.setattr(progress, "person_is_watching", lambda: watching)
    monkeypatch.setattr(progress, "_DELAY", delay)
    monkeypatch.setattr("rich.progress.Progress.start", lambda _: drawn.set())
    with progress_bar("work", 1):
        drawn.wait(30 if shown else 0.05)
    assert drawn.is_set() == shown


def test_an_error_frees_the_screen(capsys):
    with pytest.raises(ZeroDivisionError), progress_bar("first", 1, True):
        raise ZeroDivisionError
    with progress_bar("second", 1, True):
        pass
    assert "second" in capsys.readouterr().err


@pytest.mark.parametrize(("watching", "module", "notices"), [(True, "milk.x", 1), (False, "milk.x", 0), (True, "x", 0)])
def test_a_person_is_told_once_that_our_code_is_compiling(monkeypatch, capsys, watching, module, notices):
    monkeypatch.setattr(progress, "person_is_watching", lambda: watching)
    monkeypatch.setattr(progress._notice, "given", False)
    for function in [lambda: 1, lambda: 2]:
        function.__module__ = module
        numba.njit(function)()
    assert capsys.readouterr().err.count("Compiling") == notices


def test_time_left_goes_by_the_pace_since_the_start(monkeypatch):
    monkeypatch.setattr(progress.time, "monotonic", lambda: 70)
    assert progress._clock(0, [60, 60], 10) == "0:01:10 so far, about 0:03:50 left"
    assert progress._clock(0, [], 10) == "0:01:10 so far"
