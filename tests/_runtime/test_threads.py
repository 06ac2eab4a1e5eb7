import contextlib
import itertools
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from milk._runtime import threads
from milk._runtime.threads import checkpoint, limited_map, parallel_map, serial_blas, spans

PATIENCE = 30  # seconds after which a test that would have hung fails instead


def meet(count):
    """Succeeds only if `count` items run at once. Gives the threads that they ran on."""
    barrier = threading.Barrier(count, timeout=PATIENCE)
    return set(parallel_map(lambda _: (barrier.wait(), threading.get_ident())[1], range(count)))


def work_until_stopped():
    for _ in range(1000 * PATIENCE):
        checkpoint()
        time.sleep(0.001)
    pytest.fail("never told to stop")


@pytest.mark.parametrize("count", [1, 2, 5])
def test_nested_maps_keep_their_order(on_threads, count):
    def nest(depth, prefix=()):
        return parallel_map(lambda i: nest(depth - 1, (*prefix, i)), range(4)) if depth else prefix

    leaves = [leaf for branch in on_threads(count, lambda: nest(3)) for twig in branch for leaf in twig]
    assert leaves == list(itertools.product(range(4), repeat=3))


def test_idle_threads_join_an_inner_map(on_threads):
    assert list(map(len, on_threads(3, lambda: parallel_map(meet, [3, 1])))) == [3, 1]


def test_the_cap_holds_after_it_is_lowered(on_threads):
    on_threads(4, lambda: meet(4))
    threads = on_threads(2, lambda: parallel_map(lambda _: (time.sleep(0.001), threading.get_ident())[1], range(40)))
    assert len(set(threads)) <= 2


def test_an_error_stops_the_other_items_and_is_the_one_raised(on_threads):
    barrier, started = threading.Barrier(2, timeout=PATIENCE), []

    def task(item):
        started.append(item)
        barrier.wait()
        return 1 / 0 if item else work_until_stopped()

    with pytest.raises(ZeroDivisionError):
        on_threads(2, lambda: parallel_map(task, range(100)))
    assert sorted(started) == [0, 1]
    assert len(meet(2)) == 2


def test_an_inner_error_can_be_caught(on_threads):
    def task(item):
        with pytest.raises(ZeroDivisionError):
            parallel_map(lambda i: 1 / i, range(4))
        return item

    assert on_threads(3, lambda: parallel_map(task, range(20))) == list(range(20))


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_stops_every_thread(on_threads):
    barrier, busy = threading.Barrier(3, timeout=PATIENCE), set()

    def task(_):
        busy.add(threading.get_ident())
        try:
            if not barrier.wait():
                time.sleep(0.01)
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            work_until_stopped()
        finally:
            busy.remove(threading.get_ident())

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        on_threads(3, lambda: parallel_map(lambda _: parallel_map(task, range(9)), range(9)))
    signal.signal(signal.SIGINT, usual)
    assert not busy
    assert len(meet(3)) == 3


def test_callers_on_their_own_threads_share_the_pool(on_threads):
    results = {}
    callers = [
        threading.Thread(target=lambda n=n: results.update({n: parallel_map(abs, range(n))})) for n in range(200, 204)
    ]
    on_threads(2, lambda: [[caller.start() for caller in callers], [caller.join(PATIENCE) for caller in callers]])
    assert results == {n: list(range(n)) for n in range(200, 204)}


@pytest.mark.skipif(os.name != "posix", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_has_threads_of_its_own(on_threads):
    on_threads(2, lambda: meet(2))
    if not (child := os.fork()):
        try:
            os._exit(len(meet(2)))
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2


@given(st.integers(0, 10**6), st.floats(0, 1e6), st.integers(1, 64))
def test_spans_tile_the_range(count, work_each, multiple):
    edges = [0]
    for start, stop in spans(count, work_each, multiple=multiple):
        assert edges[-1] == start < stop
        assert start % multiple == 0
        edges.append(stop)
    assert edges[-1] == count


def test_blas_is_held_to_one_thread_and_then_let_go():
    def limits():
        return {library["num_threads"] for library in threadpool_info() if "scipy_openblas" in library["filepath"]}

    with serial_blas():
        if not limits():
            pytest.skip("NumPy was built with another BLAS")
    with threadpool_limits(2):
        with serial_blas():
            with serial_blas():
                pass
            assert limits() == {1}
        assert limits() == {2}
        with ThreadPoolExecutor(1) as elsewhere, contextlib.ExitStack() as holding:
            elsewhere.submit(holding.enter_context, serial_blas()).result()
            assert limits() == {1}
            holding.close()
            assert limits() == {2}


def test_a_limited_map_keeps_its_order_and_its_limit(on_threads):
    running, together = set(), threading.Barrier(3, timeout=20)

    def task(item):
        running.add(item)
        together.wait()
        seen = len(running)
        together.wait()
        running.remove(item)
        return item, seen

    assert on_threads(8, lambda: limited_map(task, range(9), 3)) == [(item, 3) for item in range(9)]


def test_a_containers_quota_limits_the_threads(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr("joblib.externals.loky.backend.context._cpu_count_cgroup", lambda _: 3)
    monkeypatch.setattr(threads, "_usable_cores", threads._usable_cores.__wrapped__)
    assert threads.thread_count() == 3
