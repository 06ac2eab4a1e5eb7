"""How well classes were predicted."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from milk._core.metrics import log_losses
from milk._runtime.types import Floats
from milk.tables.fit.intervals import Interval, Sample
from milk.tables.fit.prediction import Predictions
from milk.tables.fit.predictor import probabilities_of
from milk.tables.report.evidence import Evidence
from milk.tables.report.findings import Findings
from milk.tables.report.ranking import Ranking, mean_scores
from milk.tables.report.skill import beats_base_rates
from milk.tables.wording import quoted

_RARE = 0.2  # the share of the positive class below which accuracy says little


class ClassScores(NamedTuple):
    """One class against the rest. A score is `None` where there are no rows, or no probabilities, to measure it by."""

    rows: int
    recall: float | None
    precision: float | None
    auc: float | None


class Decision(NamedTuple):
    """What answering the positive class found and cost, in tested rows. `cost` counts in false alarms."""

    found: int
    missed: int
    false_alarms: int
    cost: float | None


class ClassFindings(Findings):
    task = "classification"
    _figures = (
        *("classes", "positive", "threshold", "baseline", "log_loss", "baseline_log_loss", "accuracy", "interval"),
        *("balanced_accuracy", "balanced_interval", "auc", "auc_interval", "lift", "lift_interval"),
        *("average_precision", "average_precision_interval"),
    )

    auc: float | None = None
    average_precision: float | None = None
    lift: float | None = None
    log_loss: float | None = None
    auc_interval: Interval | None = None
    average_precision_interval: Interval | None = None
    lift_interval: Interval | None = None

    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        assert evidence.classes is not None
        codes, answers, count = evidence.truth, evidence.answers, len(evidence.classes)
        self._classes, self.classes = evidence.classes, evidence.classes.tolist()
        self.positive = None if evidence.positive is None else self.classes[evidence.positive]
        self.threshold, self.balanced = evidence.threshold, evidence.aim.balanced
        self.confusion_matrix = np.bincount(codes * count + answers.values, minlength=count**2).reshape(count, count)
        self._sizes = self.confusion_matrix.sum(axis=1)
        self._measure_labels(evidence)
        aucs = {} if answers.probabilities is None else self._measure_probabilities(answers.probabilities)
        self.per_class = {label: self._class_scores(code, aucs.get(code)) for code, label in enumerate(self.classes)}
        self.decision = None if evidence.positive is None else self._decision(evidence.positive)
        self.predictions = self._for_every_row(evidence.classes[answers.values], None)
        self.probabilities = (
            None if answers.probabilities is None else self._for_every_row(answers.probabilities, np.nan)
        )
        self.beats_baseline = beats_base_rates(
            codes, probabilities_of(answers, count), evidence.baseline, evidence.sample
        )
        self.verdict = self._verdict()

    @property
    def positive_rate(self) -> float | None:
        """The share of the tested rows that are positive."""
        return None if self._evidence.positive is None else float(self._sizes[self._evidence.positive] / self.tested)

    @property
    def is_rare(self) -> bool:
        """Whether the positive class is so rare that how it is ranked says more than the accuracy does."""
        if self.lift is None or len(self.classes) != 2:
            return False
        rate_in_training = float(self._evidence.baseline[:, self._evidence.positive].mean())
        return max(self.positive_rate or 0, rate_in_training) < _RARE

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "decision": self.decision and self.decision._asdict(),
            "confusion_matrix": self.confusion_matrix.tolist(),
            "per_class": [{"class": label, **scores._asdict()} for label, scores in self.per_class.items()],
        }

    def to_frame(self) -> pl.DataFrame:
        return Predictions(self._table.sheet.cells, self._classes, self.predictions, self.probabilities).to_frame()

    def _measure_labels(self, evidence: Evidence) -> None:
        codes, sample, present = evidence.truth, evidence.sample, self._sizes > 0
        correct, alike = evidence.answers.values == codes, sample.likeness(codes)
        self.accuracy, self.interval = float(correct.mean()), sample.share_interval(correct, alike=alike)
        self.balanced_accuracy = float(np.mean(self.confusion_matrix.diagonal()[present] / self._sizes[present]))
        self.balanced_interval = sample.share_interval(correct, codes, alike)
        self.baseline = float(np.mean(evidence.baseline.argmax(axis=1) == codes))
        self.baseline_log_loss = float(log_losses(codes, evidence.baseline).mean())
        self.shuffled = None
        if (wrong := evidence.shuffled) is not None:
            margin = Sample(np.arange(len(wrong))).margin(wrong)
            self.shuffled = 1 - float(wrong.mean()) if 1 - wrong.mean() - 2 * margin > self.accuracy else None

    def _measure_probabilities(self, probabilities: Floats) -> dict[int, float]:
        """Set the scores that need probabilities, and give each class's AUC."""
        codes, sample, positive = self._evidence.truth, self._evidence.sample, self._evidence.positive
        self.log_loss = float(log_losses(codes, probabilities).mean())
        present = np.flatnonzero(self._sizes).tolist()
        if len(present) < 2:
            return {}

        def ranking(code: int) -> Ranking:
            return Ranking(probabilities[:, code], codes == code)

        averaged = [positive] if len(self.classes) == 2 and positive is not None else present
        auc, precision = mean_scores(map(ranking, averaged))
        # A class's scores are as sure as a share of its rows, or of the other rows if they are fewer.
        smaller_sides = np.minimum(self._sizes[averaged], len(codes) - self._sizes[averaged])
        worth = len(averaged) / float(np.mean(1 / smaller_sides))
        self.auc, self.auc_interval = auc.score, sample.without_drift().score_interval(*auc, worth)
        self.average_precision = precision.score
        self.average_precision_interval = sample.score_interval(*precision, worth)
        if positive in present:
            found = ranking(positive).found_in_top_tenth()
            self.lift = 10 * found.score
            self.lift_interval = [10 * bound for bound in sample.score_interval(*found, self._sizes[positive])]
        return {code: ranking(code).auc().score for code in present}

    def _class_scores(self, code: int, auc: float | None) -> ClassScores:
        matrix = self.confusion_matrix
        hits, rows, claimed = int(matrix[code, code]), int(self._sizes[code]), int(matrix[:, code].sum())
        return ClassScores(rows, hits / rows if rows else None, hits / claimed if claimed else None, auc)

    def _decision(self, positive: int) -> Decision:
        found, ratio = int(self.confusion_matrix[positive, positive]), self._evidence.aim.cost
        missed, alarms = int(self._sizes[positive]) - found, int(self.confusion_matrix[:, positive].sum()) - found
        return Decision(found, missed, alarms, ratio and ratio * missed + alarms)

    def _verdict(self) -> str:
        commonest = np.unique(self._evidence.baseline.argmax(axis=1))
        answer = quoted(self.classes[commonest[0]]) if len(commonest) == 1 else "the commonest class so far"
        score, bar = self.accuracy, self.baseline
        figures = f"{score:.1%} right, against {bar:.1%} for always answering {answer}"
        if self.auc is not None and (self.is_rare or (self.beats_baseline and score <= bar and not self.balanced)):
            score, bar = self.auc, 0.5
            figures = f"an AUC of {score:.3f}, against 0.5 by chance"
            if self.is_rare and self.beats_baseline:
                figures += f", and {quoted(self.positive)} is {self.lift:.1f} times as common in its top tenth of rows"
        elif self.balanced or (self.beats_baseline and score <= bar):
            score, bar = self.balanced_accuracy, 1 / np.count_nonzero(self._sizes)
            figures = f"{score:.1%} balanced accuracy, against {bar:.1%} for always giving one answer"
        if self.beats_baseline:
            return f"The model beats the baseline: {figures}."
        return f"The model does not beat the baseline{' by more than luck could' if score > bar else ''}: {figures}."

    def _cautions(self) -> list[str]:
        notes, wanted = [], self._evidence.aim.precision
        if self.beats_baseline and self.interval[0] <= self.baseline and (self.log_loss or 0) > self.baseline_log_loss:
            notes.append(
                "The model ranks rows better than chance, but its probabilities are too sure: their log loss is "
                f"{self.log_loss:.3f}, against {self.baseline_log_loss:.3f} for the base rates."
            )
        if wanted and self.decision:
            claimed = self.decision.found + self.decision.false_alarms
            if self.decision.found <= claimed * wanted - 2 * np.sqrt(claimed * wanted * (1 - wanted)):
                notes.append(
                    f"No threshold reached a precision of {wanted:.0%} on held-out rows. The nearest was used."
                )
        return notes
