"""What a report's page draws. Every chart's data run from 0 to 1 on both axes."""

from typing import Any, NamedTuple, Self

import numpy as np

from milk._core.metrics import root_mean_square
from milk._runtime.types import Bools, Floats, Ints
from milk.measures import curves
from milk.tables.fit.thresholds import Thresholds
from milk.tables.report import headlines, summaries
from milk.tables.report.class_findings import ClassFindings
from milk.tables.report.evidence import Evidence
from milk.tables.report.number_findings import NumberFindings
from milk.tables.wording import figure

_MOST_CURVES = 8
_MOST_IN_MATRIX = 26
_MOST_MISTAKES = 10
_MOST_DOTS = 1200
_RECALLS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


class Axis(NamedTuple):
    """A scale from `low` to `high`, which holds all but the most extreme of some values."""

    low: float
    high: float

    @classmethod
    def over(cls, values: Floats) -> Self:
        low, high = np.quantile(values, [0.01, 0.99], method="nearest").tolist()
        reach = (high - low) / 4 or abs(high) or 1.0
        least, most = float(values.min()), float(values.max())
        return cls(max(low - reach, least - reach / 6), min(high + reach, most + reach / 6))

    def place(self, values: Any) -> Any:
        """Values beyond the scale lie on its edge."""
        return np.clip((values - self.low) / (self.high - self.low), 0, 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Round values: their places and labels."""
        power = 10 ** np.floor(np.log10((span := self.high - self.low) / 5))
        step = next(factor * power for factor in (1, 2, 5, 10) if span / (factor * power) <= 6)
        values = step * np.arange(np.ceil(self.low / step), np.floor(self.high / step) + 1) + 0.0
        unit, suffix = next(
            (each for each in [(1e9, "G"), (1e6, "M"), (1e3, "k")] if 1e3 > step / each[0] >= 0.5), (1, "")
        )
        return [(float(self.place(value)), f"{value / unit:.7g}{suffix if value else ''}") for value in values]


def class_page(found: ClassFindings) -> dict[str, Any]:
    evidence = found._evidence
    codes, answers, sizes = evidence.truth, evidence.answers, found.confusion_matrix.sum(axis=1)
    largest = [code for code in np.argsort(-sizes, kind="stable").tolist() if 0 < sizes[code] < len(codes)]
    sureness = (
        np.ones(len(codes))
        if answers.probabilities is None
        else answers.probabilities[range(len(codes)), answers.values]
    )
    wrong = np.flatnonzero(answers.values != codes)
    wrong = wrong[np.argsort(-sureness[wrong], kind="stable")]
    remarks = ["-" if answers.probabilities is None else f"{each:.1%}" for each in sureness[wrong[:_MOST_MISTAKES]]]
    parts = _common_parts(found, headlines.of_classes(found)) | {
        "shown": sorted(np.argsort(-sizes, kind="stable")[:_MOST_IN_MATRIX].tolist()),
        "decision": headlines.decision(found),
        "mistakes": _mistakes(evidence, wrong, found.classes.__getitem__, remarks),
        "rocs": [],
    }
    if (probabilities := answers.probabilities) is None or not largest:
        return parts
    drawn = [evidence.positive] if len(found.classes) == 2 else sorted(largest[:_MOST_CURVES])
    sides = {found.classes[code]: (probabilities[:, code], codes == code) for code in drawn if code is not None}
    return parts | {
        "rocs": [(label, _thinned(*curves.roc(*side))) for label, side in sides.items()],
        "precisions": [(label, _precision_curve(*side)) for label, side in sides.items()],
        "thresholds": _threshold_rows(*sides[found.positive]) if found.positive in sides else [],
        "calibration": _calibration(probabilities, codes, evidence.positive if len(found.classes) == 2 else None),
    }


def number_page(found: NumberFindings) -> dict[str, Any]:
    evidence = found._evidence
    truth, predictions = evidence.truth, evidence.answers.values
    residuals, dots = truth - predictions, np.random.default_rng(0).permutation(len(truth))[:_MOST_DOTS]
    values, errors = Axis.over(np.concatenate([truth, predictions])), Axis.over(np.concatenate([residuals, -residuals]))
    worst = np.argsort(-abs(residuals), kind="stable")
    return _common_parts(found, headlines.of_numbers(found)) | {
        "values": values,
        "errors": errors,
        "dots": np.column_stack([values.place(truth), values.place(predictions), errors.place(residuals)])[
            dots
        ].tolist(),
        "bands": _residual_bands(values.place(predictions), errors.place(residuals)),
        "mistakes": _mistakes(evidence, worst, figure, [*map(figure, residuals[worst[:_MOST_MISTAKES]])]),
    }


def _common_parts(found: ClassFindings | NumberFindings, figures: list[headlines.Headline]) -> dict[str, Any]:
    return {
        "report": found,
        "evidence": found._evidence,
        "explanation": found._evidence.explanation,
        "headlines": figures,
        "shuffled": headlines.shuffled(found),
        "course": _course(found._evidence),
    }


def _course(evidence: Evidence) -> dict[str, Any] | None:
    """For a split in time: the model's loss and the baseline's, block by block."""
    blocks, truth = evidence.sample.units, evidence.truth
    if evidence.method.split != "time" or evidence.sample.count < 3:
        return None
    members = [blocks == block for block in range(evidence.sample.count)]
    if evidence.classes is None:
        loss, errors = "RMSE", [evidence.answers.values - truth, evidence.baseline - truth]
        scores = np.array([[root_mean_square(each[rows]) for rows in members] for each in errors])
    else:
        loss, errors = "Share wrong", [evidence.answers.values != truth, evidence.baseline.argmax(axis=1) != truth]
        scores = np.array([[each[rows].mean() for rows in members] for each in errors])
    axis, across = Axis(0, 1.05 * scores.max() or 1), np.linspace(0, 1, len(members))
    model, baseline = (np.column_stack([across, axis.place(each)]).tolist() for each in scores)
    return {"loss": loss, "ticks": axis.ticks, "model": model, "baseline": baseline}


def _thinned(x: Floats, y: Floats) -> list[list[float]]:
    """The points of a curve, less those too close to the last to be seen."""
    travelled = np.append(0, np.cumsum(abs(np.diff(x)) + abs(np.diff(y))))
    kept = np.append(np.unique(np.round(travelled * 200), return_index=True)[1], len(x) - 1)
    points: list[list[float]] = np.column_stack([x, y])[kept].tolist()
    return points


def _precision_curve(probabilities: Floats, positive: Bools) -> list[list[float]]:
    precision, recall = curves.precision_recall(probabilities, positive)
    return _thinned(recall[:-1], precision[:-1])


def _threshold_rows(probabilities: Floats, positive: Bools) -> list[dict[str, Any]]:
    """What some other thresholds would have found, and cost."""
    table = Thresholds(probabilities, positive)
    total = table.hits[-1]
    return [
        {
            "threshold": max(table.values[at], 0),
            "recall": table.hits[at] / total,
            "precision": table.hits[at] / (table.hits[at] + table.alarms[at]),
            "alarms": int(table.alarms[at]),
        }
        for at in np.unique(np.searchsorted(table.hits, np.array(_RECALLS) * total))
    ]


def _calibration(probabilities: Floats, codes: Ints, positive: int | None) -> list[tuple[float, float, int]]:
    """For each tenth of the scale: the mean probability claimed, how often it came true, and in how many rows."""
    claims = probabilities.argmax(axis=1) if positive is None else np.full(len(codes), positive)
    claimed = probabilities[np.arange(len(codes)), claims]
    bins = np.minimum(claimed * 10, 9).astype(int)
    members = (bins == each for each in np.unique(bins))
    return [(claimed[rows].mean(), (claims == codes)[rows].mean(), int(rows.sum())) for rows in members]


def _residual_bands(across: Floats, up: Floats) -> list[list[tuple[Any, Any]]]:
    """Curves through the 5th and the 95th percentile of the residuals, from low predictions to high."""
    parts = np.array_split(np.argsort(across, kind="stable"), min(len(across) // 150, 12) or 1)
    return [[(np.median(across[rows]), np.quantile(up[rows], share)) for rows in parts] for share in (0.05, 0.95)]


def _mistakes(evidence: Evidence, worst_first: Ints, spell: Any, remarks: list[str]) -> dict[str, Any]:
    """The worst answers, beside their rows' values in the most useful columns."""
    by_name = {column.name: column for column in evidence.table.features}
    columns = [by_name[name] for name in evidence.explanation.importances if name in by_name][:3]
    rows = [
        {
            "place": evidence.table.sheet.place(int(evidence.rows[row])),
            "truth": spell(evidence.truth[row]),
            "prediction": spell(evidence.answers.values[row]),
            "remark": remark,
            "cells": [summaries.spelled(column, column.values[evidence.rows[row]]) for column in columns],
        }
        for row, remark in zip(worst_first, remarks, strict=False)
    ]
    return {"total": len(worst_first), "columns": [column.name for column in columns], "rows": rows}
