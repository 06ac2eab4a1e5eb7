"""Choosing the rows of a train-test split. Each public function returns the training rows and the test rows."""

import numpy as np

from milk._core.inputs import in_chunks
from milk._numeric.shuffling import permutation
from milk._runtime.memory import require_memory
from milk._runtime.types import Bools, Floats, Ints
from milk.preprocessing._containers import gather
from milk.preprocessing._partition_loops import assign_rows, flip_groups, imbalance

_CHUNK = 2**20  # rows or groups in one compiled call, which Ctrl-C cannot interrupt
_PASSES = 20  # the most passes of the local search; two or three are usual
_ATTEMPTS = 8  # local searches, of which the best is kept; with more, the split would hardly be random


def plain_split(rows: int, trains: int, tests: int, rng: np.random.Generator | None) -> tuple[Ints, Ints]:
    """A random split or, without a generator, the first rows and those that follow."""
    order = permutation(rows, rng)
    return order[:trains], order[trains : trains + tests]


def stratified_split(codes: Ints, trains: int, tests: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Each class in proportion, and in both sets if possible. A class with one row goes to the training set."""
    sizes = np.bincount(codes)
    test_sizes = _apportion(tests, sizes, sizes - 1 if tests <= len(codes) - len(sizes) else sizes, rng)
    train_sizes = _apportion(trains, sizes, sizes - test_sizes, rng)
    train, test = np.empty(trains, np.intp), np.empty(tests, np.intp)
    for rows in in_chunks(permutation(len(codes), rng), _CHUNK):
        assign_rows(rows, codes, test_sizes, train_sizes, train, test)
    # A class whose quota filled early would otherwise be missing from the end of one side.
    return gather(train, permutation(trains, rng)), gather(test, permutation(tests, rng))


def grouped_split(
    groups: Ints, codes: Ints | None, trains: int, tests: int, rng: np.random.Generator | None
) -> tuple[Ints, Ints]:
    """Whole groups, chosen so that the sets' sizes, and their shares of any classes, are close to those asked for."""
    if groups.max() == 0:
        raise ValueError("groups has only one group, which cannot be on both sides. It needs at least two.")
    if rng is None:
        return _split_groups_in_order(groups, trains, tests)
    counts = _group_counts(groups, codes)
    in_test = _choose_groups(counts, counts.sum(axis=0) * tests / len(groups), rng, leave_some=True)
    in_train = ~in_test
    if trains + tests < len(groups):
        in_train[~in_test] = _choose_groups(counts[~in_test], counts.sum(axis=0) * trains / len(groups), rng)
    order = permutation(len(groups), rng)
    shuffled = gather(groups, order)
    return order.compress(gather(in_train, shuffled)), order.compress(gather(in_test, shuffled))


def _apportion(total: int, sizes: Ints, most: Ints, rng: np.random.Generator) -> Ints:
    """Divide `total` in proportion to `sizes`, by largest remainders. Each gets at most `most`, and 1 if it can."""
    quotas, least = sizes * (total / sizes.sum()), np.minimum(most, total >= np.count_nonzero(most))
    shares: Ints = np.minimum(np.maximum(quotas.astype(np.intp), least), most)
    while lacking := total - shares.sum():
        step, free = (1, np.flatnonzero(shares < most)) if lacking > 0 else (-1, np.flatnonzero(shares > least))
        remainders = step * (quotas - shares)[free] + 1e-9 * rng.random(len(free))
        shares[free[(remainders > remainders.max() - 1) & (np.argsort(np.argsort(-remainders)) < abs(lacking))]] += step
    return shares


def _group_counts(groups: Ints, codes: Ints | None) -> Ints:
    """A row for each group: its size, and then how many it has of each class."""
    sizes = np.bincount(groups)[:, None]
    if codes is None:
        return sizes
    width = int(codes.max()) + 1
    require_memory(16 * len(sizes) * width, "Counting each class in each group", "Stratify by fewer classes.")
    return np.hstack([sizes, np.bincount(groups * width + codes, minlength=len(sizes) * width).reshape(-1, width)])


def _choose_groups(counts: Ints, wanted: Floats, rng: np.random.Generator, leave_some: bool = False) -> Bools:
    """Some of the groups, whose counts add up to about `wanted`."""
    sizes = counts.sum(axis=0)
    # An empty side is worse than any missing class, and a missing class worse than any imbalance.
    penalties = np.full(len(sizes), 4.0 * sizes[0])
    penalties[0] *= 4 * len(sizes)
    targets = np.array([wanted, sizes, penalties, 2 * leave_some * penalties])
    attempts = (_local_search(counts, targets, rng) for _ in range(_ATTEMPTS if len(sizes) > 1 else 1))
    return min(attempts, key=lambda attempt: attempt[0])[1]


def _local_search(counts: Ints, targets: Floats, rng: np.random.Generator) -> tuple[float, Bools]:
    """Add and remove groups at random until no single change helps. Return the imbalance, and the mask of groups."""
    chunks = in_chunks(permutation(len(counts), rng), _CHUNK)
    chosen, taken = np.zeros(len(counts), bool), np.zeros(counts.shape[1], np.int64)
    for _ in range(_PASSES):
        if not sum(flip_groups(counts, groups, targets, chosen, taken) for groups in chunks):
            break
    return imbalance(targets, taken), chosen


def _split_groups_in_order(groups: Ints, trains: int, tests: int) -> tuple[Ints, Ints]:
    """Without shuffling: the groups that appear first are trained on, and the next ones tested."""
    firsts = np.unique(groups, return_index=True)[1]
    ranks = np.argsort(np.argsort(firsts))[groups]
    ends = np.cumsum(np.bincount(ranks))
    last_trained = np.argmin(abs(ends[:-1] - trains))
    last_tested = last_trained + 1 + np.argmin(abs(ends[last_trained + 1 :] - trains - tests))
    return np.flatnonzero(ranks <= last_trained), np.flatnonzero((ranks > last_trained) & (ranks <= last_tested))
