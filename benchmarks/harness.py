"""Timing milk and its peers side by side, and checking that their answers agree."""

import importlib
import importlib.util
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from benchmarks.tables import Table

SECONDS_EACH = 0.3  # a contender repeats for about this long, and its best time counts
PAUSE = 0.15  # lets the last contender's threads stop spinning


@dataclass
class Case:
    """One input. `agree(ours, theirs)` says whether our answer is as good as a peer's."""

    name: str
    ours: Callable[[], Any]
    peers: Mapping[str, Callable[[], Any]]
    agree: Callable[[Any, Any], Any]


@dataclass
class Benchmark:
    name: str
    target: float | None
    cases: Callable[[list[Table]], Iterator[Case]]


@dataclass
class Result:
    case: str
    seconds: float
    peer: str
    peer_seconds: float
    disagreeing: list[str]

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


BENCHMARKS: list[Benchmark] = []


def benchmark(name: str, target: float | None = None) -> Callable[[Any], Any]:
    """Register a generator of cases. Each is timed before the next is made, so closures may use loop variables."""

    def register(cases: Any) -> Any:
        BENCHMARKS.append(Benchmark(name, target, cases))
        return cases

    return register


def sklearn_peers(path: str) -> dict[str, Any]:
    """Something like 'svm.SVC' from scikit-learn and, where it has one, from scikit-learn-intelex."""
    module, _, name = path.rpartition(".")
    packages = {"scikit-learn": "sklearn", "intelex": "sklearnex"}
    installed = {peer: package for peer, package in packages.items() if importlib.util.find_spec(package)}
    modules = {peer: importlib.import_module(f"{package}.{module}") for peer, package in installed.items()}
    return {peer: getattr(found, name) for peer, found in modules.items() if hasattr(found, name)}


def best_time(function: Callable[[], Any], *, warm_up: bool) -> tuple[float, Any]:
    """The best time and the answer. A first call that may compile or start workers is not the only one."""
    time.sleep(PAUSE)
    if warm_up:
        function()
    times: list[float] = []
    while sum(times) < SECONDS_EACH or (len(times) < 2 and sum(times) < 5):
        start = time.perf_counter()
        answer = function()
        times.append(time.perf_counter() - start)
    return min(times), answer


def run(case: Case) -> Result:
    """Time every contender, and compare us with the fastest peer."""
    seconds, answer = best_time(case.ours, warm_up=True)
    peers = {name: best_time(peer, warm_up=False) for name, peer in case.peers.items()}
    fastest = min(peers, key=lambda name: peers[name][0])
    disagreeing = [name for name, (_, theirs) in peers.items() if not case.agree(answer, theirs)]
    return Result(case.name, seconds, fastest, peers[fastest][0], disagreeing)
