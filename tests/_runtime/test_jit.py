"""Which compiled functions count references to their arrays."""

import gc
import importlib
import pkgutil
import sys

import numba
import numpy as np
import pytest
from numba.core import event
from numba.extending import is_jitted

import milk
from milk._runtime.fingerprint import reachable
from milk._runtime.jit import compiled, inline


@inline
def first(values):
    return values[0]


@compiled
def borrows(values):
    return first(values)


@inline
def ones(count):
    return np.full(count, 1.0)


@compiled
def allocates_through_a_callee(values):
    return ones(len(values)), values[:2]


def counts_references(function):
    return function.targetoptions["_nrt"]


def test_only_functions_that_make_arrays_count_references():
    assert [counts_references(each) for each in (first, borrows)] == [False, False]
    assert [counts_references(each) for each in (ones, allocates_through_a_callee)] == [True, True]


def test_neither_kind_of_function_keeps_or_drops_its_argument():
    values = np.arange(4.0)
    before = sys.getrefcount(values)
    assert borrows(values) == 0
    made, half = allocates_through_a_callee(values)
    assert (made.tolist(), half.tolist()) == ([1] * 4, [0, 1])
    del half
    assert sys.getrefcount(values) == before


def test_no_function_that_borrows_can_reach_one_that_allocates():
    """It would leak arrays. The decorator cannot see a callee that is defined further down, or in `module.callee`."""
    names = [each.name for each in pkgutil.walk_packages(milk.__path__, "milk.") if "__main__" not in each.name]
    functions = {each for name in names for each in vars(importlib.import_module(name)).values() if is_jitted(each)}
    borrowers = [each for each in functions if not counts_references(each)]
    assert 0 < len(borrowers) < len(functions)
    calls = [(each, callee) for each in borrowers for callee in reachable(each) if is_jitted(callee)]
    assert [(each.__name__, callee.__name__) for each, callee in calls if counts_references(callee)] == []


def test_a_callee_gets_machine_code_only_when_python_calls_it():
    inner = compiled(lambda value: value + 1)
    assert compiled(lambda value: 2 * inner(value))(1) == 4
    assert not inner.signatures
    assert inner(1) == 2


@compiled
def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


def test_a_function_may_call_itself():
    assert [factorial(4), compiled(lambda n: factorial(n + 1))(4)] == [24, 120]


class CollectorWatch(event.RecordingListener):
    def on_end(self, _):
        self.collecting = gc.isenabled()


def test_the_garbage_collector_runs_while_other_peoples_code_compiles():
    with event.install_listener("numba:compile", CollectorWatch()) as watch:
        numba.njit(lambda: 1)()
    assert watch.collecting


@pytest.mark.parametrize("switch", [gc.enable, gc.disable])
def test_the_garbage_collector_is_left_as_it_was_even_by_a_failure(switch):
    switch()
    try:
        with pytest.raises(numba.TypingError):
            compiled(lambda number: number.no_such_field)(1)
        assert gc.isenabled() == (switch is gc.enable)
    finally:
        gc.enable()
