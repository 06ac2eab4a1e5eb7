"""What the report's charts and tables show."""

from typing import TYPE_CHECKING, Any

import numpy as np

from milk._runtime.types import Floats
from milk.measures import curves
from milk.tables.report import summaries

if TYPE_CHECKING:
    from milk.tables.report.findings import Report

_MOST_CURVES = 8
_MOST_IN_MATRIX = 26
_MOST_MISTAKES = 10


def evaluation(report: "Report") -> dict[str, Any]:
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
