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
    "|pupil|employee|player|athlete|speaker|writer|signer|mouse|rat|monkey|specimen|household|cust|pid|uid|uuid|mrn"
    "|usubj|id|identifier|indiv|ppt|paciente|patienten|teilnehmer|versuchsperson|sujet"
)
_MAYBE_WHO = re.compile(  # 'subject' may also hold 'maths', and 'animal' 'cat'
    "subject|sample|animal|dog|cow|pig|sheep|horse|bird|fish|chick|rabbit|plant|tree|litter|family|child|baby|infant"
    "|mother|driver|worker|author|actor|caller|account|visitor|guest|borrower|applicant|case|name"
)
_WHO_IF_LABELLED = re.compile("pat|pt|sub|emp|hh")  # as in 'pt_id'
_THING = re.compile(
    "area|region|zone|zip|postcode|city|town|country|state|county|district|product|item|sku|store|shop|branch|brand"
    "|model|category|type|class|department|dept|role|resource"
)
_LABEL = re.compile("ids?|uu?id|identifier|no|nr|nbr|num|number|code|name|key|ref|hash|tag|#")
_JOINED_LABEL = re.compile("(.+?)(id|no|nr|#)")
_FIXED, _ALIKE = 0.15, 0.65  # shares of a variance that are left within a subject
_LEAST_PAIRS = 15
_MOST_PAIRS = 500
_LARGEST_SHARE = 0.2  # of the rows, that one unnamed subject may have
_MOST_SEARCHED, _MOST_COMPARED = 300, 7  # columns


def is_named_as_subject(name: str) -> bool:
    """Whether a column is called something like 'patient', 'RatID', 'study participant no.' or just 'id'."""
    who, labelled = _who(name)
    return bool(_WHO.fullmatch(who) or _MAYBE_WHO.fullmatch(who) or (labelled and _WHO_IF_LABELLED.fullmatch(who)))


def is_subject(column: Column, rows: Ints, target: Array) -> bool:
    """Whether a column is named for who was measured, and among `rows` has several values, of which some recur.

    Where the name leaves a doubt, the values must look like codes, or each must always have the same `target`.
    """
    if not is_named_as_subject(column.name) or column.kind == "date" or not all_whole(column.values):
        return False
    known = ~np.isnan(column.values[rows])
    values, target = column.values[rows][known], target[known]
    _, firsts, codes, counts = np.unique_all(values)
    if len(counts) < 3 or counts.max() < 2:
        return False
    who, labelled = _who(column.name)
    if labelled or (len(values) >= 2 * len(counts) and (target == target[firsts[codes]]).all()):
        return True
    is_a_count = len(counts) < 5 or 3 * counts.max() > counts.sum()  # as 'child' or 'family' may be
    return not is_a_count and bool(_WHO.fullmatch(who) or _is_coded(column))


def unnamed_subject(columns: Sequence[Column], rows: Ints, target: Array) -> tuple[Column, bool] | None:
    """A column of codes that behaves like a subject, whatever its name, and whether the evidence leaves no doubt.

    Rows with the same code must agree in ways that rows with neighbouring codes do not, as a quantity's would. There
    is no doubt if they agree both in the target and in the other columns, from which a model could tell who they are.
    """
    shuffled = np.random.default_rng(0).permutation(len(rows))
    compared = columns[:: max(len(columns) // _MOST_COMPARED, 1)]
    for column in columns[:_MOST_SEARCHED]:
        if not _could_hold_codes(column, rows[shuffled[:2000]]):
            continue
        if (pairs := _pairs(column.values[rows], shuffled)) is None:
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


def _who(name: str) -> tuple[str, bool]:
    """The word that a column's name is about, if any, and whether a label such as 'id' or 'no' goes with it."""
    words = words_of(re.sub(r"\(.*\)", "", name))
    if not words or words[0] in ("is", "has", "n", "num", "number", "new", "per"):
        return "", False
    nouns = [word for word in words if not _LABEL.fullmatch(word)]
    if not nouns:
        return words[0], words != ["name"]
    if _LABEL.fullmatch(words[-1]) or (words[0] == "id" and len(words) == 2):
        return nouns[-1], True
    if len(words) > 1:
        return "", False
    parts = None if _WHO.fullmatch(words[0]) else _JOINED_LABEL.fullmatch(words[0])
    return (parts[1], True) if parts else (words[0], False)


def _is_coded(column: Column) -> bool:
    """Whether the values are numbers, or text such as 'P17' or 'B'."""
    return all(len(level) == 1 or any(map(str.isdigit, level)) for level in column.levels[:50])


def _could_hold_codes(column: Column, sample: Ints) -> bool:
    """Whether the `sample` of rows shows many levels or whole numbers, none as common as 0 is in a sparse amount."""
    if column.kind not in ("number", "category") or column.part or any(map(_THING.fullmatch, words_of(column.name))):
        return False
    values = column.values[sample]
    counts = np.unique_counts(values[~np.isnan(values)]).counts
    return all_whole(values) and len(counts) >= _LEAST_PAIRS and int(counts.max()) <= _LARGEST_SHARE * len(values)


def _pairs(values: Floats, shuffled: Ints) -> Ints | None:
    """For each of many values that recur, in their order, two of its rows: 2 × values. None if there are too few."""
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
