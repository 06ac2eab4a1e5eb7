"""Results as HTML. The templates escape every value, and draw their charts as inline SVG."""

import functools
import platform
from importlib import metadata
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

import milk
from milk._runtime.types import Floats
from milk.measures import curves
from milk.tables import wording
from milk.tables.fit.task import Table
from milk.tables.report import summaries

if TYPE_CHECKING:
    from milk.tables.report.clustering import Clustering
    from milk.tables.report.findings import Report

_MOST_CURVES = 8
_MOST_IN_MATRIX = 26
_MOST_COLUMNS = 200
_MOST_MISTAKES = 10


def render(view: str, result: Any, *, whole_page: bool) -> str:
    """The template `view` for a result: a whole page, or a fragment for a notebook."""
    parts = _evaluation(result) if view == "evaluation" else _clustering(result)
    versions = [f"{name} {metadata.version(name)}" for name in ("NumPy", "Numba", "Polars")]
    return (
        _environment()
        .get_template(f"{view}.html")
        .render(
            parts,
            whole_page=whole_page,
            table=result._table,
            columns=_column_rows(result._table),
            versions=", ".join([f"milk {milk.__version__}", *versions, f"Python {platform.python_version()}"]),
        )
    )


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("milk.tables.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": wording.percent, "counted": wording.count, "census": summaries.column_census}
    return environment


def _evaluation(report: "Report") -> dict[str, Any]:
    largest_first = np.argsort(-report.confusion_matrix.sum(axis=1), kind="stable")
    parts = {"report": report, "task": report._task, "shown": sorted(largest_first[:_MOST_IN_MATRIX].tolist())}
    probabilities, codes = report._held_out.probabilities, report._task.data.codes
    if probabilities is None:
        return parts | {"rocs": [], "calibration": [], "mistakes": _mistakes(report)}
    drawn = [1] if len(report.classes) == 2 else sorted(largest_first[:_MOST_CURVES].tolist())
    return parts | {
        "rocs": [
            (report.classes[code], _thinned(*curves.roc(probabilities[:, code], codes == code))) for code in drawn
        ],
        "calibration": _calibration(probabilities, codes),
        "mistakes": _mistakes(report),
    }


def _thinned(x: Floats, y: Floats) -> list[list[float]]:
    """The points of a rising curve, less those too close to the last to be seen."""
    kept = np.unique(np.round((x + y) * 300), return_index=True)[1]
    return [[0, 0], *np.column_stack([x, y])[kept].tolist(), [1, 1]]


def _calibration(probabilities: Floats, codes: Any) -> list[tuple[float, float, int]]:
    """For each tenth of the scale: the mean probability claimed, how often it came true, and in how many rows."""
    claims = np.ones_like(codes) if probabilities.shape[1] == 2 else probabilities.argmax(axis=1)
    claimed = probabilities[np.arange(len(codes)), claims]
    bins = np.minimum(claimed * 10, 9).astype(int)
    members = (bins == each for each in np.unique(bins))
    return [(claimed[rows].mean(), (claims == codes)[rows].mean(), int(rows.sum())) for rows in members]


def _mistakes(report: "Report") -> dict[str, Any]:
    """The wrong answers given with most confidence, beside their values in the most useful columns."""
    task, (codes, probabilities, _) = report._task, report._held_out
    wrong = np.flatnonzero(codes != task.data.codes)
    confidence = None if probabilities is None else probabilities.max(axis=1)
    if confidence is not None:
        wrong = wrong[np.argsort(-confidence[wrong], kind="stable")]
    by_name = {column.name: column for column in task.table.features}
    columns = [by_name[name] for name in list(report.importances)[:4]]
    rows = [
        {
            "place": task.table.sheet.place(task.rows[row]),
            "label": report.classes[task.data.codes[row]],
            "prediction": report.classes[codes[row]],
            "confidence": None if confidence is None else confidence[row],
            "cells": [summaries.spelled(column, column.values[task.rows[row]]) for column in columns],
        }
        for row in wrong[:_MOST_MISTAKES]
    ]
    return {"total": len(wrong), "columns": [column.name for column in columns], "rows": rows}


def _clustering(found: "Clustering") -> dict[str, Any]:
    scores, clusters, shares = found._map()
    centred = scores - (scores.max(axis=0) + scores.min(axis=0)) / 2
    points = 0.5 + 0.46 * centred / (abs(centred).max() or 1)  # one scale for both axes, so distances are true
    return {"found": found, "points": list(zip(*points.T.tolist(), clusters.tolist(), strict=True)), "shares": shares}


def _column_rows(table: Table) -> list[dict[str, Any]]:
    features = {column.name: column for column in table.features}
    rows = []
    for name, kind in list(table.kinds.items())[:_MOST_COLUMNS]:
        column = features.get(name)
        missing = int(np.isnan(column.values).sum()) if column else 0
        summary = summaries.outline(column) if column else table.left_out[name]
        rows.append({"name": name, "kind": kind, "missing": missing, "summary": summary})
    return rows
