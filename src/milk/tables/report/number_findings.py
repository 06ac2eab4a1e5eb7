"""How well a number was predicted."""

import numpy as np
import polars as pl

from milk._core.metrics import root_mean_square
from milk._runtime.types import Floats
from milk.tables.fit.intervals import Interval, Sample
from milk.tables.fit.prediction import Predictions
from milk.tables.report.evidence import Evidence
from milk.tables.report.findings import Findings
from milk.tables.report.skill import beats_mean
from milk.tables.wording import figure

_LUCK_OF_FIT = 4.0
_ROUNDING = 1e-5  # an error below this share of the baseline's points to no row


class NumberFindings(Findings):
    task = "regression"
    _figures = ("rmse", "interval", "mae", "mae_interval", "r2", "r2_interval", "baseline", "baseline_mae", "in_range")

    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        truth, predictions, sample = evidence.truth, evidence.answers.values, evidence.sample
        errors = predictions - truth
        self.rmse, self.interval = root_mean_square(errors), _rmse_interval(errors, sample)
        self.mae, self.mae_interval = float(abs(errors).mean()), sample.loss_interval(abs(errors))
        self.r2, self.r2_interval = _r2(errors, truth - truth.mean(), sample)
        self.baseline = root_mean_square(evidence.baseline - truth)
        self.baseline_mae = float(abs(evidence.baseline - truth).mean())
        self.predictions = self._for_every_row(predictions, np.nan)
        self.in_range = self.shuffled = None
        if (ranges := evidence.ranges) is not None:
            self.in_range = float(np.mean((ranges[:, 0] <= truth) & (truth <= ranges[:, 1])))
        if (others := evidence.shuffled) is not None:
            rmse, high = root_mean_square(others), _rmse_interval(others, Sample(np.arange(len(others))))[1]
            self.shuffled = rmse if 2 * high - rmse < self.rmse else None
        self.beats_baseline = beats_mean(truth, predictions, evidence.baseline, sample)
        self.verdict = self._verdict()

    def to_frame(self) -> pl.DataFrame:
        return Predictions(self._table.sheet.cells, None, self.predictions, None).to_frame()

    def _verdict(self) -> str:
        name, error, bar = "RMSE", self.rmse, self.baseline
        if self.beats_baseline and error > 0.98 * bar and self.mae < self.baseline_mae:  # wild values fill the RMSE
            name, error, bar = "MAE", self.mae, self.baseline_mae
        figures = f"its {name} is {figure(error)}, against {figure(bar)} for always answering the mean"
        if self.beats_baseline:
            return f"The model beats the baseline: {figures}."
        return f"The model does not beat the baseline{' by more than luck could' if error < bar else ''}: {figures}."

    def _cautions(self) -> list[str]:
        errors = abs(self._evidence.answers.values - self._evidence.truth)
        is_exact = self.rmse <= _ROUNDING * self.baseline
        if self.tested < 30 or is_exact or (errors.max() / self.rmse) ** 2 < self.tested / 2:
            return []
        place = self._table.sheet.place(int(self._evidence.rows[errors.argmax()]))
        value = figure(self._evidence.truth[errors.argmax()])
        return [f"Most of the squared error is in {place}, whose target is {value}. Check it, or go by the MAE."]


def _rmse_interval(errors: Floats, sample: Sample) -> Interval:
    rmse = root_mean_square(errors)
    return [rmse * bound**0.5 for bound in sample.loss_interval(np.square(errors / (rmse or 1)))]


def _r2(errors: Floats, deviations: Floats, sample: Sample) -> tuple[float, Interval]:
    """R² and its interval, which is Student's for the logarithm of the share that is left unexplained.

    Near an R² of 0 the two sums of squares move together, and what remains is the luck of the fit, of the order of
    one over the number of units.
    """
    error, spread = root_mean_square(errors), root_mean_square(deviations)
    if not error or not spread:
        return float(not error), [float(not error)] * 2
    margin = sample.margin(np.square(errors / error) - np.square(deviations / spread))
    factor = float(np.exp(np.hypot(margin, _LUCK_OF_FIT / sample.count)))
    unexplained = (error / spread) ** 2
    return 1 - unexplained, [1 - unexplained * factor, 1 - unexplained / factor]
