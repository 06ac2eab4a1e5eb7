"""Splitting rows into a training set and a test set."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from milk._core.inputs import check_length
from milk._core.labels import Encoded, check_discrete, encode
from milk._core.options import check_number
from milk._core.randomness import RandomSource, generator
from milk._runtime.errors import warn
from milk._runtime.memory import require_memory
from milk._runtime.types import Ints
from milk.preprocessing._containers import as_container, gather, take_rows
from milk.preprocessing._partition import grouped_split, plain_split, stratified_split

__all__ = ["train_test_split"]


def train_test_split(
    *arrays: Any,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: RandomSource = None,
    shuffle: bool = True,
    stratify: Any = None,
    groups: Any = None,
) -> list[Any]:
    """Split the rows of each array, all in the same way, into a training part and a test part.

    Parameters
    ----------
    *arrays : arrays, lists, data frames or series
        All of one length, and read by position. Each keeps its type.
    test_size, train_size : int or float, optional
        A number of rows, or a share of them: rounded up for the test part, and down for the training part.
        Each defaults to what the other leaves, and with neither a quarter is tested.
    random_state : int or generator, optional
    shuffle : bool
        If false, the first rows are trained on.
    stratify : sequence, optional
        Each row's class. Both parts get each class in proportion, and at least one row of it if they can.
    groups : sequence, optional
        Each row's group, such as a patient. No group is parted, so sizes and proportions are approximate.

    Returns
    -------
    list
        For each array in turn, its training part and its test part.

    Examples
    --------
    >>> train_test_split(["a", "b", "c", "d"], shuffle=False)
    [['a', 'b', 'c'], ['d']]
    """
    if not arrays:
        raise ValueError("train_test_split needs at least one array to split.")
    containers = [as_container(array, f"arrays[{i}]") for i, array in enumerate(arrays)]
    rows = len(containers[0])
    for i, container in enumerate(containers):
        check_length(f"arrays[{i}]", container, rows)
    trains, tests = _sizes(rows, train_size, test_size)
    row_bytes = sum(array[:1].nbytes for array in containers if isinstance(array, np.ndarray))
    cure = "Split np.arange(len(X)) instead, and take a block of those rows at a time."
    require_memory((trains + tests) * row_bytes + 8 * rows, "Copying both parts", cure)
    if stratify is not None and not shuffle:
        raise ValueError("stratify needs shuffle=True, since it must move rows.")
    strata = None if stratify is None else _read_strata(stratify, rows)
    if groups is not None:
        groups = encode(groups, "groups").codes
        check_length("groups", groups, rows)

    rng = generator(random_state, "random_state") if shuffle else None
    if groups is not None:
        sides = grouped_split(groups, strata.codes if strata else None, trains, tests, rng)
    elif strata and rng:
        sides = stratified_split(strata.codes, trains, tests, rng)
    else:
        sides = plain_split(rows, trains, tests, rng)
    if strata:
        _warn_of_absent_classes(strata, sides)
    return [take_rows(container, side) for container in containers for side in sides]


def _sizes(rows: int, train_size: Any, test_size: Any) -> tuple[int, int]:
    if train_size is None:
        tests = _count("test_size", 0.25 if test_size is None else test_size, rows, math.ceil)
        trains = rows - tests
    else:
        trains = _count("train_size", train_size, rows, math.floor)
        tests = rows - trains if test_size is None else _count("test_size", test_size, rows, math.ceil)
    if min(trains, tests) < 1 or trains + tests > rows:
        fault = f"leave the {'training' if trains < 1 else 'test'} set empty"
        fault = fault if min(trains, tests) < 1 else f"ask for {trains} + {tests} rows"
        raise ValueError(f"train_size={train_size} and test_size={test_size} {fault}: there are {rows} rows in all.")
    return trains, tests


def _count(name: str, size: Any, rows: int, rounded: Callable[[Fraction], int]) -> int:
    share = check_number(name, size, least=0)
    if isinstance(size, int | np.integer):
        return int(size)
    if share > 1:
        raise ValueError(f"{name} must be a share between 0 and 1, or a whole number of rows, not {size}.")
    nearest = round(share * rows)
    # In floating point 0.07 * 100 is more than 7, and as a decimal 1 / 3 is less than a third.
    return nearest if not rows or nearest / rows == share else rounded(Fraction(str(size)) * rows)


def _read_strata(stratify: Any, rows: int) -> Encoded:
    strata = encode(stratify, "stratify")
    check_length("stratify", strata.codes, rows)
    check_discrete(np.bincount(strata.codes), "stratify")
    return strata


def _warn_of_absent_classes(strata: Encoded, sides: tuple[Ints, Ints]) -> None:
    for name, side in zip(("training", "test"), sides, strict=True):
        sizes = np.bincount(gather(strata.codes, side), minlength=len(strata.classes))
        if not sizes.all():
            absent = strata.classes[sizes == 0].tolist()
            warn(f"The {name} set has no row of the classes {absent!r:.200}: too few rows or groups to go round.")
