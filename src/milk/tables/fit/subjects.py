"""Columns that say who was measured, so that rows of one patient, animal or customer can be held out together."""

import re
from collections.abc import Sequence

import numpy as np

from milk._runtime.types import Array, Floats, Ints
from milk.tables.fit.drift import standard_ranks
from milk.tables.read.cells.numbers import all_whole
from milk.tables.read.columns import Column
from milk.tables.read.identifiers import words_of

_WHO = re.compile(
    "patient|subj|participant|person|individual|donor|volunteer|respondent|proband|customer|client|user|member|student"
    "|pupil|employee|player|athlete|speaker|writer|mouse|rat|monkey|specimen|household|cust|pid|uid|uuid|mrn"
    "|usubj|id|identifier|paciente|patienten|teilnehmer|sujet"
)
_WHO_IF_CODED = re.compile(  # 'subject' may also hold 'maths', and 'animal' 'cat'
    "subject|sample|animal|dog|cow|pig|sheep|horse|bird|fish|chick|rabbit|plant|litter|family|child|baby|infant"
    "|mother|driver|worker|author|caller|account|visitor|guest|borrower|applicant|case"
)
_THING = re.compile(
    "area|region|zone|zip|postcode|city|town|country|state|county|district|product|item|sku|store|shop|branch|brand"
    "|model|category|type|class|department|dept|role|resource"
)
_LABELS = {"id", "ids", "uid", "uuid", "identifier", "no", "nr", "num", "number", "code", "name", "key", "ref", "#"}
_FIXED, _ALIKE = 0.15, 0.65  # shares of a variance that are left within a subject
_LEAST_PAIRS = 15
_MOST_PAIRS = 500
_MOST_SEARCHED, _MOST_COMPARED = 300, 7  # columns


def is_named_as_subject(name: str) -> bool:
    """Whether a column is called something like 'patient', 'RatID', 'study participant no.' or just 'id'."""
    return any(_WHO.fullmatch(word) or _WHO_IF_CODED.fullmatch(word) for word in _who(name))


def is_subject(column: Column, rows: Ints) -> bool:
    """Whether a column is named for who was measured, and among `rows` has several values, of which some recur."""
    values = column.values[rows]
    if not is_named_as_subject(column.name) or column.kind == "date" or not all_whole(values):
        return False
    counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    labelled = bool(_LABELS.intersection(words_of(column.name)))
    if len(counts) < (3 if labelled else 5) or counts.max() < 2:
        return False
    is_a_count = 3 * counts.max() > counts.sum()  # as 'child' or 'family' may be: most rows have one of a few values
    return labelled or (not is_a_count and (any(map(_WHO.fullmatch, _who(column.name))) or _is_coded(column)))


def unnamed_subject(columns: Sequence[Column], rows: Ints, target: Array) -> tuple[Column, bool] | None:
    """A column of codes that behaves like a subject, whatever its name, and whether the evidence leaves no doubt.

    Rows with the same code must agree in ways that rows with neighbouring codes do not, as a quantity's would. There
    is no doubt if they agree both in the target and in the other columns, from which a model could tell who they are.
    """
    sample = np.random.default_rng(0).permutation(len(rows))
    compared = columns[:: max(len(columns) // _MOST_COMPARED, 1)]
    for column in columns[:_MOST_SEARCHED]:
        values = column.values[rows]
        names_a_thing = any(map(_THING.fullmatch, words_of(column.name)))
        if column.kind not in ("number", "category") or column.part or names_a_thing:
            continue
        if not all_whole(values[sample[:1000]]) or (pairs := _pairs(values, sample)) is None:
            continue
        others = [each.values[rows[pairs]] for each in compared if each is not column]
        spreads = sorted(map(_spread_within, others)) if len(others) > 1 and _is_coded(column) else [1.0]
        fixes_target, typical = _spread_within(target[pairs].astype(float)) < _FIXED, spreads[len(spreads) // 2]
        if fixes_target or typical < _FIXED:
            return column, fixes_target and typical < _ALIKE
    return None


def joined(groupings: Sequence[Ints]) -> Ints:
    """The finest groups that part none of the given ones.

    >>> joined([np.array([0, 0, 1, 2]), np.array([0, 1, 1, 2])]).tolist()
    [0, 0, 0, 1]
    """
    if len(groupings) == 1:
        return np.unique(groupings[0], return_inverse=True)[1]
    from scipy.sparse import coo_array, csgraph

    rows = np.arange(len(groupings[0]))
    found = [np.unique(each, return_index=True, return_inverse=True) for each in groupings]
    links = np.tile(rows, len(found)), np.concatenate([firsts[codes] for _, firsts, codes in found])
    graph = coo_array((np.ones(len(links[0]), bool), links), shape=(len(rows), len(rows)))
    groups: Ints = csgraph.connected_components(graph, directed=False)[1].astype(np.intp)
    return groups


def _who(name: str) -> set[str]:
    """The word that a name is about, before any word such as 'id', whether or not a space parts them."""
    words = words_of(name)
    if not words or words[0] in ("is", "has", "n", "num", "number", "new", "per"):
        return set()
    if len(words) > 1 and words[-1] in _LABELS:
        return {words[-2]}
    if len(words) == 2 and words[0] == "id":
        return {words[1]}
    return {words[0].removesuffix(ending) for ending in ("", "id", "no", "nr")} if len(words) == 1 else set()


def _is_coded(column: Column) -> bool:
    return all(any(map(str.isdigit, level)) for level in column.levels[:50])


def _pairs(values: Floats, shuffled: Ints) -> Ints | None:
    """For each of many values that recur, in their order, two of its rows: 2 × values. None if there are too few."""
    head = values[shuffled[:2000]]
    if len(np.unique(head)) < _LEAST_PAIRS:
        return None
    order = shuffled[np.argsort(values[shuffled], kind="stable")]
    tied = values[order[1:]] == values[order[:-1]]
    starts = np.flatnonzero(tied & np.append(True, ~tied[:-1]))[:_MOST_PAIRS]
    if len(starts) < _LEAST_PAIRS or 4 * tied.sum() < len(values):
        return None
    return np.array([order[starts], order[starts + 1]])


def _spread_within(values: Floats) -> float:
    """How much values, as 2 × pairs, differ within a pair, as a share of how they differ from one pair to the next.

    It is 1 for values that hardly vary, or that change smoothly from pair to pair.
    """
    first, second = standard_ranks(values.ravel()).reshape(2, -1)
    within, between = np.square(first - second).mean(), np.square(first[1:] - second[:-1]).mean()
    return float(within / between) if (first[1:] != second[:-1]).sum() >= 6 and between > 0.8 else 1.0
