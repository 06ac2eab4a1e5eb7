import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info

from milk._runtime.errors import ConvergenceWarning, warn
from milk._runtime.executors import map_tasks
from milk._runtime.threads import thread_count


@pytest.fixture
def executor():
    with ThreadPoolExecutor(2) as pool:
        yield pool


def test_each_task_keeps_to_one_thread(executor, on_threads):
    def threads(_):
        return {thread_count(), *(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")}

    assert on_threads(4, lambda: map_tasks(threads, range(3), executor)) == [{1}] * 3
    assert executor.submit(thread_count).result() == 4


def test_a_task_that_maps_on_its_own_executor_does_not_wait_for_itself(executor):
    def outer(_):
        return map_tasks(lambda _: threading.get_ident(), range(2), executor) == [threading.get_ident()] * 2

    assert all(map_tasks(outer, range(4), executor))


def test_a_warning_is_made_once_and_points_at_the_caller(executor):
    with pytest.warns(ConvergenceWarning, match="slow") as caught:
        map_tasks(lambda _: warn("slow", ConvergenceWarning), range(3), executor)
    assert [warning.filename for warning in caught] == [__file__]
