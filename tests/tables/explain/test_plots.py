"""The layout of the effect plots."""

import numpy as np

from milk.tables.read.columns import Column
from milk.tables.report.explanation_plots import Curve, effect_plots

DAY = 86_400e6


def panel(kind, values, answers=None, levels=()):
    values = np.array(values, float)
    answers = np.arange(len(values)) if answers is None else answers
    curve = Curve(Column("x", kind, values, list(levels)), values, np.array(answers, float)[:, None], 0)
    return effect_plots([curve], []).panels[0]


def test_close_numbers_get_labels_that_differ():
    assert [text for _, text in panel("number", [40.711, 40.712, 40.713]).labels] == ["40.711", "40.712", "40.713"]


def test_a_middle_label_is_left_out_if_it_would_touch_another():
    days = DAY * np.arange(18_000, 18_005)
    assert len(panel("date", days).labels) == 3
    assert len(panel("date", [*days, np.nan]).labels) == 2


def test_categories_are_in_order_of_their_effect():
    found = panel("category", [0, 1, 2, np.nan], [1, 3, 0, 2], "abc")
    assert [label for label, _ in found.levels] == ["b", "(blank)", "a", "c"]
