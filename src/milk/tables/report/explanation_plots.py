"""The layout of the importance bars and the effect plots, which `explanation.html` draws. Places run from 0 to 1."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from milk._runtime.types import Floats
from milk.tables.read.columns import Column
from milk.tables.report.summaries import spelled
from milk.tables.wording import spelled_number

_AXIS_CHARACTERS = 36  # that fit along a plot,
_BLANK_CHARACTERS = 6  # of which the point for blank cells takes this many


class Bar(NamedTuple):
    """A family's importance. `figures` and `places` have the estimate, and then the ends of its interval."""

    names: list[str]
    is_useful: bool
    figures: list[str]
    places: list[float]
    zero: float


class Curve(NamedTuple):
    """The mean `answers` (values × outputs) at some `values` of a column, which moved with this many `others`."""

    column: Column
    values: Floats
    answers: Floats
    others: int


class Dots(NamedTuple):
    """A category's effect: each level, with a place for each output."""

    curve: Curve
    levels: list[tuple[str, list[float]]]


class Lines(NamedTuple):
    """A number's effect: a line of points for each output, labels with their places, and the heights for blank."""

    curve: Curve
    lines: list[list[tuple[float, float]]]
    labels: list[tuple[float, str]]
    blank: list[float]


class Plots(NamedTuple):
    """Panels that share one axis of answers, with these `ticks`. They are probabilities if there are `classes`."""

    classes: Sequence[object]
    ticks: list[str]
    panels: list[Dots | Lines]


def importance_bars(names: Sequence[list[str]], useful: Sequence[bool], figures: Floats) -> list[Bar]:
    """Bars on one axis. `figures` has a row for each: its estimate, and the ends of its interval."""
    least, most = float(figures.min(initial=0)), float(figures.max(initial=0))
    digits = int(np.clip(2 - np.floor(np.log10(max(most, -least) or 1)), 0, 12))
    span = (most - least) or 1
    bars = []
    for family, is_useful, row in zip(names, useful, figures, strict=True):
        written = [f"{round(figure, digits) + 0.0:,.{digits}f}" for figure in row.tolist()]
        bars.append(Bar(family, is_useful, written, ((row - least) / span).tolist(), -least / span))
    return bars


def effect_plots(curves: Sequence[Curve], classes: Sequence[object]) -> Plots:
    answers = np.concatenate([curve.answers for curve in curves])
    ticks = _ticks(float(answers.min()), float(answers.max()))
    panels: list[Dots | Lines] = []
    for curve in curves:
        heights = (curve.answers - ticks[0]) / (ticks[-1] - ticks[0])
        has_levels = curve.column.kind == "category" or np.isfinite(curve.values).sum() < 3
        panels.append(_dots(curve, heights) if has_levels else _lines(curve, heights))
    return Plots(classes, [f"{100 * tick:.4g}%" if classes else _brief(tick) for tick in ticks.tolist()], panels)


def _dots(curve: Curve, heights: Floats) -> Dots:
    """A category's levels are in order of their effect."""
    levels = list(zip(_labels(curve.column, curve.values), heights.tolist(), strict=True))
    if curve.column.kind == "category":
        levels.sort(key=lambda level: -level[1][0])
    return Dots(curve, levels)


def _lines(curve: Curve, heights: Floats) -> Lines:
    present = ~np.isnan(curve.values)
    halves = curve.values[present] / 2  # whose differences cannot overflow
    across = (halves - halves[0]) / (halves[-1] - halves[0])
    if not 0.15 < np.median(across) < 0.85:  # so skewed that most points would be in one corner
        across = np.linspace(0, 1, len(across))
    lines = [list(zip(across.tolist(), line, strict=True)) for line in heights[present].T.tolist()]

    marked = [0, int(abs(across - 0.5).argmin()), -1]
    labels = list(zip(across[marked].tolist(), _labels(curve.column, curve.values[present][marked]), strict=True))
    characters = _AXIS_CHARACTERS - (0 if present.all() else _BLANK_CHARACTERS)
    room = characters * min(labels[1][0], 1 - labels[1][0])
    if room < 1.5 * max(len(text) for _, text in labels) + 1:  # for an end's label and half of the middle one
        del labels[1]
    return Lines(curve, lines, labels, heights[~present].ravel().tolist())


def _labels(column: Column, values: Floats) -> list[str]:
    """Numbers that are close, such as one town's latitudes, get the digits that tell them apart."""
    labels = [spelled(column, value) for value in values.tolist()]
    for digits in range(5, 16) if column.kind == "number" else ():
        if len(set(labels)) < len(np.unique(values)):
            labels = [f"{value:.{digits}g}" for value in values]
    return ["(blank)" if np.isnan(value) else label for value, label in zip(values, labels, strict=True)]


def _ticks(low: float, high: float) -> Floats:
    """Two to five round numbers, evenly spaced, that span a range.

    >>> _ticks(0.12, 0.93).tolist()
    [0.0, 0.5, 1.0]
    """
    least = max(high - low, 1e-3 * abs(high), 1e-300) / 3
    step = min(size for size in 10 ** np.floor(np.log10(least)) * np.array([1, 2, 2.5, 5, 10]) if size >= least)
    first = np.floor(low / step)
    ticks: Floats = step * np.arange(first, max(np.ceil(high / step - 1e-9), first + 1) + 1)
    return ticks


def _brief(value: float) -> str:
    """A tick's label, which must fit in a narrow margin."""
    for size, suffix in (1e9, "B"), (1e6, "M"), (1e3, "k"):
        if 10 * size <= abs(value) < 1e4 * size:
            return f"{value / size:.5g}{suffix}"
    return spelled_number(value + 0.0)
