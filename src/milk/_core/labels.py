"""The label encoder: the caller's labels to codes 0..k-1, and back."""

from collections.abc import Collection
from numbers import Number
from typing import Any

import numpy as np

from milk._core.inputs import as_sequence
from milk._kernels.types import Array, Bools, Ints

MAX_CLASSES = 1000


def encode(labels: Any, name: str = "labels") -> tuple[Ints, Array]:
    """Each label's code, and the sorted classes, so that `classes[codes]` are the labels."""
    values = as_sequence(labels, name)
    if isinstance(values, np.ndarray):
        if values.ndim != 1 and values.shape[1:] != (1,):
            raise ValueError(f"{name} must be flat, with one entry a row, but has shape {values.shape}.")
        if values.dtype.kind in "biuUS" or (values.dtype.kind == "f" and not np.isnan(values).any()):
            classes, codes = np.unique(values.ravel(), return_inverse=True)
            return codes, classes
        values = values.ravel().tolist()
    return _encode_objects(values, name)


def encode_sets(labels: Any, name: str = "labels") -> tuple[Bools, Array]:
    """For rows that each have any number of labels: which of the sorted classes each row has, and the classes."""
    sets = list(as_sequence(labels, name))
    for row, each in enumerate(sets):
        if isinstance(each, str | bytes) or not isinstance(each, Collection):
            raise TypeError(f"{name} must have a list of labels for each row, but row {row} has {each!r}.")
    codes, classes = encode([label for each in sets for label in each], f"{name}, laid end to end,")
    members = np.zeros((len(sets), len(classes)), bool)
    members[np.repeat(np.arange(len(sets)), list(map(len, sets))), codes] = True
    return members, classes


def find_codes(labels: Any, classes: Array, name: str = "labels") -> Ints:
    """Each label's position in `classes`, or -1."""
    codes, found = encode(labels, name)
    return positions(found, classes)[codes]


def positions(subset: Array, classes: Array) -> Ints:
    """Where each of a few distinct labels stands in `classes`, or -1."""
    index = {label: code for code, label in enumerate(classes.tolist())}
    return np.array([index.get(label, -1) for label in subset.tolist()], np.intp)


def check_classes(codes: Ints, classes: Array, name: str = "labels") -> None:
    """Refuse labels from which no classifier can be learnt: one class, or a continuous quantity."""
    if len(classes) < 2:
        raise ValueError(f"{name} has only one class, {classes.item(0)!r}. A classifier needs at least two.")
    alone = np.count_nonzero(np.bincount(codes) == 1)
    if len(classes) > MAX_CLASSES or (len(codes) > 20 and 2 * alone > len(codes)):
        raise ValueError(
            f"{name} looks continuous: it has {len(classes)} different values in {len(codes)} rows. "
            f"Classifiers need classes (at most {MAX_CLASSES}), so group the values into ranges first."
        )


def _encode_objects(values: list[Any], name: str) -> tuple[Ints, Array]:
    try:
        distinct = list(dict.fromkeys(values))
    except TypeError as error:
        raise TypeError(f"{name} must hold numbers, strings or tuples ({error}).") from error
    for label in distinct:
        if _is_missing(label):
            row = next(i for i, value in enumerate(values) if value is label)
            raise ValueError(f"{name} has a missing value in row {row}. Drop that row, or fill it in.")
    try:
        distinct = sorted(distinct)
    except TypeError as error:
        kinds = {type(label).__name__: label for label in reversed(distinct)}
        mixed = " and ".join(f"{kind} ({label!r})" for kind, label in kinds.items())
        raise ValueError(f"{name} has mixed types that cannot be sorted: {mixed}. Use one type.") from error
    index = {label: code for code, label in enumerate(distinct)}
    return np.fromiter(map(index.__getitem__, values), np.intp, len(values)), _class_array(distinct)


def _is_missing(label: Any) -> bool:
    return label is None or type(label).__name__ == "NAType" or bool(label != label)


def _class_array(classes: list[Any]) -> Array:
    """A typed array where that keeps every label as it is, else an array of objects."""
    if all(isinstance(label, Number | np.generic | str | bytes) for label in classes):
        typed = np.array(classes)
        if typed.tolist() == classes:
            return typed
    return np.fromiter(classes, object, len(classes))
