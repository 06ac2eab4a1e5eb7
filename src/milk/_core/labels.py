"""The label encoder: the caller's labels to codes 0..k-1, and back.

Rows are grouped by their bits first, so that only one label of each group is ever checked or sorted.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from milk._core.inputs import Rows, as_sequence, check_length, flagged_writeable
from milk._core.label_loops import FIRST, SIZE, place_rows, rehash
from milk._runtime.memory import require_memory
from milk._runtime.threads import parallel_map, parallel_spans
from milk._runtime.types import Array, Bools, Ints

MAX_CLASSES = 1000

_MANY = 4096  # labels
_BURST = 2**20  # rows that are hashed between two returns to Python
_PART = 2**16  # rows that are grouped or sorted within the cache
_ROW_WORK = 60  # hashing two labels


class Encoded(NamedTuple):
    """Each label's code, and the sorted classes, so that `classes[codes]` are the labels."""

    codes: Ints
    classes: Array


def as_labels(labels: Any, name: str) -> Rows:
    """A flat array or a list, whose entries are not yet checked."""
    if isinstance(labels, np.ma.MaskedArray) and np.ma.is_masked(labels):
        labels = labels.ravel().tolist()  # with None for what is masked
    values = labels if type(labels) in (np.ndarray, list) else as_sequence(labels, name)
    if isinstance(values, list):
        return np.fromiter(values, object, len(values)) if _shares_objects(values) else values
    if values.ndim != 1 and values.shape[1:] != (1,):
        raise ValueError(f"{name} must be flat, with one entry a row, but has shape {values.shape}.")
    values = values.ravel()
    by_bits = _shares_objects(values) if values.dtype == object else values.dtype.kind in "biufUSMm"
    return values if by_bits else values.tolist()


def encode(labels: Any, name: str = "labels") -> Encoded:
    """Check the labels, and number them in sorted order."""
    values = as_labels(labels, name)
    if isinstance(values, list):
        return _encode_objects(values, range(len(values)), name)
    if encoded := _encode_by_table(values):
        return encoded
    if _variety(values, name) == 1:  # probably millions of groups, whose table no cache would hold
        return _encode_rows(values, np.arange(len(values)), name)
    groups = np.zeros(len(values), np.intp)
    codes, classes = _encode_rows(values, _refine(_words(values), groups)[:, FIRST], name)
    return Encoded(codes.take(groups), classes)


def count_pairs(left: Rows, right: Rows, names: tuple[str, str]) -> tuple[Encoded, Encoded, Ints]:
    """The pairs that two results of `as_labels` form row by row, and the count of each. A pair may recur."""
    check_length(names[1], right, len(left))
    if not len(left):
        raise ValueError(f"{names[0]} is empty: it has no rows.")
    if max(_variety(left, names[0]), _variety(right, names[1])) > 0.5:
        return encode(left, names[0]), encode(right, names[1]), np.ones(len(left), np.intp)
    (left_words, encode_left), (right_words, encode_right) = _side(left, names[0]), _side(right, names[1])

    def count(start: int, stop: int) -> Ints:
        groups = np.zeros(stop - start, np.intp)
        _refine(left_words[start:stop], groups)
        pairs = _refine(right_words[start:stop], groups)
        pairs[:, FIRST] += start
        return pairs

    pairs = np.concatenate(parallel_spans(count, len(left), _ROW_WORK, multiple=_PART))
    return encode_left(pairs[:, FIRST]), encode_right(pairs[:, FIRST]), pairs[:, SIZE]


def encode_sets(labels: Any, name: str = "labels") -> tuple[Bools, Array]:
    """For rows that each have any number of labels: which of the sorted classes each row has, and the classes."""
    sets = list(as_sequence(labels, name))
    for row, each in enumerate(sets):
        if isinstance(each, str | bytes) or not isinstance(each, Collection):
            raise TypeError(f"{name} must have a list of labels for each row, but row {row} has {each!r}.")
    rows = np.repeat(np.arange(len(sets)), list(map(len, sets)))
    codes, classes = _encode_objects([label for each in sets for label in each], rows, name)
    require_memory(len(sets) * len(classes), f"A table of {len(classes):,} different {name}", "Keep the commoner ones.")
    members = np.zeros((len(sets), len(classes)), bool)
    members[rows, codes] = True
    return members, classes


def find_codes(labels: Any, classes: Array, name: str = "labels") -> Ints:
    """Each label's position in `classes`, or -1."""
    codes, found = encode(labels, name)
    return positions(found, classes)[codes]


def positions(subset: Array, classes: Array) -> Ints:
    """Where each of a few distinct labels stands in `classes`, or -1."""
    index = {label: code for code, label in enumerate(classes.tolist())}
    return np.array([index.get(label, -1) for label in subset.tolist()], np.intp)


def rows_by_code(codes: Ints) -> list[Ints]:
    """The ascending rows that have each code, up to the highest."""
    return np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])


def check_classes(codes: Ints, classes: Array, name: str = "labels") -> None:
    """Refuse labels from which no classifier can be learnt: one class, or a continuous quantity."""
    if len(classes) < 2:
        raise ValueError(f"{name} has only one class, {classes.item(0)!r}. A classifier needs at least two.")
    check_discrete(np.bincount(codes), name)


def looks_continuous(sizes: Array) -> bool:
    """Whether labels look like a quantity, given how many rows have each."""
    return bool(len(sizes) > MAX_CLASSES or 20 < sizes.sum() < 2 * np.count_nonzero(sizes == 1))


def check_discrete(sizes: Array, name: str) -> None:
    """Refuse labels that look like a continuous quantity, given the size of each class."""
    if looks_continuous(sizes):
        raise ValueError(
            f"{name} looks continuous: it has {len(sizes)} different values in {int(sizes.sum())} rows. "
            f"It must hold classes (at most {MAX_CLASSES}), so use regression, or group the values into ranges first."
        )


def _variety(values: Rows, name: str) -> float:
    """The share of a long sequence's first labels that are new, which tells how little grouping would save."""
    return len(encode(values[:_MANY], name).classes) / _MANY if len(values) > _PART else 0


def _side(values: Rows, name: str) -> tuple[Ints, Callable[[Ints], Encoded]]:
    """Words by which to group the rows, and a function that encodes a few rows, among which is every class."""
    if not isinstance(values, list):
        return _words(values), lambda rows: _encode_rows(values, rows, name)
    codes, classes = encode(values, name)
    return codes.reshape(-1, 1), lambda rows: Encoded(codes[rows], classes)


def _shares_objects(values: Rows) -> bool:
    """Whether a sequence seems to repeat the same few objects, which can then be grouped by their addresses."""
    return len(values) > 256 and len(set(map(id, values[:256]))) < 128


def _words(values: Array) -> Ints:
    """The bits of each value, as a row of integers."""
    size = values.itemsize
    word = np.dtype(np.int64 if size % 8 == 0 else np.int32 if size % 4 == 0 else np.int8)
    bits = np.frombuffer(values, word) if values.dtype == object else values.view(word)
    return flagged_writeable(bits.reshape(len(values), size // word.itemsize))


def _refine(words: Ints, codes: Ints) -> Ints:
    """Renumber `codes`, so that rows share one only if they did before and their `words` are equal too.

    The result has a row for each new code, in order of appearance, with its `FIRST` row and its `SIZE`.
    """
    groups, row, count, bits = np.empty((0, 4), np.int64), 0, 0, 6 if len(words) < 1000 else 10
    while row < len(words):
        if count == len(groups):
            bits += 2
            room = 1 << bits - (3 if bits < 20 else 1)  # few probes are repeated in a sparse table, while it is small
            known, groups, slots = groups, np.empty((room, 4), np.int64), np.full(1 << bits, -1)
            if count:
                groups[:count] = known
                rehash(known, slots, bits)
        row, count = place_rows(words, codes, row, min(row + _BURST, len(words)), groups, count, slots, bits)
    return groups[:count]


def _encode_rows(values: Array, rows: Ints, name: str) -> Encoded:
    """Encode some of the rows, by sorting."""
    chosen = values[rows]
    if chosen.dtype == object:
        return _encode_objects(chosen.tolist(), rows, name)
    if chosen.dtype.kind in "fMm" and not (usable := np.isfinite(chosen)).all():
        raise _unusable(name, chosen[usable.argmin()], rows[usable.argmin()])
    if len(chosen) > _MANY:
        return _encode_by_table(chosen) or _encode_by_ranges(chosen)
    ordered, first = np.sort(chosen), np.ones(len(chosen), bool)  # on a few labels, far quicker than `np.unique`
    first[1:] = ordered[1:] != ordered[:-1]
    classes = ordered[first]
    return Encoded(np.asarray(classes.searchsorted(chosen)), classes)


def _encode_by_table(values: Array) -> Encoded | None:
    """Encode many integers, if they lie close together, as numbered clusters or patients do. A table beats hashing."""
    if len(values) <= _MANY or values.dtype.kind != "i":
        return None
    lowest = int(values.min())
    if (span := int(values.max()) - lowest + 1) > 4 * len(values):
        return None
    places, present = np.subtract(values, lowest, dtype=np.intp), np.zeros(span, bool)
    present[places] = True
    classes = (np.flatnonzero(present) + lowest).astype(values.dtype)
    return Encoded(places if len(classes) == span else (np.cumsum(present) - 1).take(places), classes)


def _encode_by_ranges(values: Array) -> Encoded:
    """Sort many values a range at a time, which uses the cache and every thread, and keeps Ctrl-C prompt."""
    sample = np.sort(values[:: len(values) // _MANY])
    edges = sample[:: -(-len(sample) // min(len(values) // _PART + 1, 255))][1:]
    ranges = parallel_spans(lambda i, j: edges.searchsorted(values[i:j]).astype(np.uint8), len(values), 10 * _ROW_WORK)
    members = rows_by_code(np.concatenate(ranges))
    found = parallel_map(lambda rows: np.unique(values[rows], return_inverse=True), members)
    codes, count = np.empty(len(values), np.intp), 0
    for rows, (classes, places) in zip(members, found, strict=True):
        codes[rows], count = places + count, count + len(classes)
    return Encoded(codes, np.concatenate([classes for classes, _ in found]))


def _encode_objects(values: list[Any], rows: Sequence[int] | Ints, name: str) -> Encoded:
    index: dict[Any, int] = defaultdict(itertools.count().__next__)
    try:
        groups = np.fromiter(map(index.__getitem__, values), np.intp, len(values))
    except TypeError as error:
        raise TypeError(f"{name} must hold numbers, strings or tuples ({error}).") from error
    for label in filter(_is_unusable, index):
        raise _unusable(name, label, rows[int(np.argmax(groups == index[label]))])
    try:
        classes = sorted(index)
    except TypeError as error:
        kinds = {type(label).__name__: label for label in reversed(index)}
        mixed = " and ".join(f"{kind} ({label!r})" for kind, label in kinds.items())
        raise ValueError(f"{name} has mixed types that cannot be sorted: {mixed}. Use one type.") from error
    codes = np.argsort(np.fromiter(map(index.__getitem__, classes), np.intp, len(classes)))
    return Encoded(codes.take(groups), _class_array(classes))


def _is_infinite(label: Any) -> bool:
    return isinstance(label, float | np.floating) and math.isinf(label)


def _is_unusable(label: Any) -> bool:
    if type(label) in (str, int):
        return False
    return label is None or type(label).__name__ == "NAType" or bool(label != label) or _is_infinite(label)


def _unusable(name: str, label: Any, row: Any) -> ValueError:
    fault = "infinity" if _is_infinite(label) else "a missing value"
    return ValueError(f"{name} has {fault} in row {row}. Drop that row, or fill it in.")


def _class_array(classes: list[Any]) -> Array:
    """A typed array where that keeps every label as it is, else an array of objects."""
    if all(isinstance(label, str | int | Number | np.generic | bytes) for label in classes):
        typed = np.array(classes)
        if typed.tolist() == classes:
            return typed
    return np.fromiter(classes, object, len(classes))
