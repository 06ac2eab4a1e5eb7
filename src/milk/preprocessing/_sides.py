"""Which rows go to which side of a split. Each function gives the training rows and the test rows."""

import numpy as np

from milk._core.inputs import in_chunks
from milk._numeric.shuffling import permutation
from milk._numeric.shuffling_loops import deal_rows, flip_groups, misfit
from milk._runtime.memory import require_memory
from milk._runtime.types import Bools, Floats, Ints
from milk.preprocessing._containers import gather

_CHUNK = 2**20  # rows or groups between returns to Python
_PASSES = 20  # over the groups; two or three are usual
_ATTEMPTS = 8  # at balancing the classes of whole groups; more would leave little to chance


def plain_sides(rows: int, trains: int, tests: int, rng: np.random.Generator | None) -> tuple[Ints, Ints]:
    order = permutation(rows, rng)
    return order[:trains], order[trains : trains + tests]


def stratified_sides(codes: Ints, trains: int, tests: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Each class in proportion, and on both sides where it can be. A class of one row is trained on."""
    sizes = np.bincount(codes)
    test_sizes = _apportion(tests, sizes, sizes - 1 if tests <= len(codes) - len(sizes) else sizes, rng)
    train_sizes = _apportion(trains, sizes, sizes - test_sizes, rng)
    train, test = np.empty(trains, np.intp), np.empty(tests, np.intp)
    for rows in in_chunks(permutation(len(codes), rng), _CHUNK):
        deal_rows(rows, codes, test_sizes, train_sizes, train, test)
    # A class whose quota filled early would otherwise be missing from the end of one side.
    return gather(train, permutation(trains, rng)), gather(test, permutation(tests, rng))


def grouped_sides(
    groups: Ints, codes: Ints | None, trains: int, tests: int, rng: np.random.Generator | None
) -> tuple[Ints, Ints]:
    """Whole groups, as near to the sizes, and to the shares of any classes, as they readily come."""
    if groups.max() == 0:
        raise ValueError("groups has only one group, which cannot be on both sides. It needs at least two.")
    if rng is None:
        return _last_groups(groups, trains, tests)
    counts = _counts(groups, codes)
    in_test = _choose(counts, counts.sum(axis=0) * tests / len(groups), rng, leave_some=True)
    in_train = ~in_test
    if trains + tests < len(groups):
        in_train[~in_test] = _choose(counts[~in_test], counts.sum(axis=0) * trains / len(groups), rng)
    order = permutation(len(groups), rng)
    shuffled = gather(groups, order)
    return order.compress(gather(in_train, shuffled)), order.compress(gather(in_test, shuffled))


def _apportion(total: int, sizes: Ints, most: Ints, rng: np.random.Generator) -> Ints:
    """Share `total` by largest remainders: at most `most` each and, if there is enough, at least one."""
    quotas, least = sizes * (total / sizes.sum()), np.minimum(most, total >= np.count_nonzero(most))
    shares: Ints = np.minimum(np.maximum(quotas.astype(np.intp), least), most)
    while lacking := total - shares.sum():
        step, free = (1, np.flatnonzero(shares < most)) if lacking > 0 else (-1, np.flatnonzero(shares > least))
        claims = step * (quotas - shares)[free] + 1e-9 * rng.random(len(free))
        shares[free[(claims > claims.max() - 1) & (np.argsort(np.argsort(-claims)) < abs(lacking))]] += step
    return shares


def _counts(groups: Ints, codes: Ints | None) -> Ints:
    """A row for each group: its size, and then how many it has of each class."""
    sizes = np.bincount(groups)[:, None]
    if codes is None:
        return sizes
    width = int(codes.max()) + 1
    require_memory(16 * len(sizes) * width, "Counting each class in each group", "Stratify by fewer classes.")
    return np.hstack([sizes, np.bincount(groups * width + codes, minlength=len(sizes) * width).reshape(-1, width)])


def _choose(counts: Ints, wanted: Floats, rng: np.random.Generator, leave_some: bool = False) -> Bools:
    """Some of the groups, whose counts add up to about `wanted`."""
    sizes = counts.sum(axis=0)
    # An empty side is worse than any missing class, and a missing class worse than any imbalance.
    penalties = np.full(len(sizes), 4.0 * sizes[0])
    penalties[0] *= 4 * len(sizes)
    goals = np.array([wanted, sizes, penalties, 2 * leave_some * penalties])
    attempts = (_settled(counts, goals, rng) for _ in range(_ATTEMPTS if len(sizes) > 1 else 1))
    return min(attempts, key=lambda attempt: attempt[0])[1]


def _settled(counts: Ints, goals: Floats, rng: np.random.Generator) -> tuple[float, Bools]:
    """The misfit of a choice of groups that no single flip improves, and that choice."""
    chunks = in_chunks(permutation(len(counts), rng), _CHUNK)
    chosen, taken = np.zeros(len(counts), bool), np.zeros(counts.shape[1], np.int64)
    for _ in range(_PASSES):
        if not sum(flip_groups(counts, groups, goals, chosen, taken) for groups in chunks):
            break
    return misfit(goals, taken), chosen


def _last_groups(groups: Ints, trains: int, tests: int) -> tuple[Ints, Ints]:
    """Without shuffling: the groups that appear first are trained on, and the next ones tested."""
    firsts = np.unique(groups, return_index=True)[1]
    ranks = np.argsort(np.argsort(firsts))[groups]
    ends = np.cumsum(np.bincount(ranks))
    last_trained = np.argmin(abs(ends[:-1] - trains))
    last_tested = last_trained + 1 + np.argmin(abs(ends[last_trained + 1 :] - trains - tests))
    return np.flatnonzero(ranks <= last_trained), np.flatnonzero((ranks > last_trained) & (ranks <= last_tested))
