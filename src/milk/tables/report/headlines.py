"""The few figures and sentences with which both the screen and the page begin."""

from collections.abc import Callable
from typing import NamedTuple

from milk.tables.fit.intervals import Interval
from milk.tables.report.class_findings import ClassFindings
from milk.tables.report.number_findings import NumberFindings
from milk.tables.wording import count, figure, percent, quoted


class Headline(NamedTuple):
    """A figure as text, with its 95% interval and what the baseline scores. Either may be empty."""

    name: str
    value: str
    interval: str = ""
    baseline: str = ""


def of_classes(found: ClassFindings) -> list[Headline]:
    """A rare outcome leads with how it is ranked, since always answering 'no' is accurate too."""
    chance = 1 / sum(scores.rows > 0 for scores in found.per_class.values())
    accuracy = _headline("Accuracy", percent, found.accuracy, found.interval, found.baseline)
    balanced = _headline("Balanced accuracy", percent, found.balanced_accuracy, found.balanced_interval, chance)
    auc = _headline("AUC", "{:.3f}".format, found.auc, found.auc_interval, 0.5)
    log_loss = _headline("Log loss", "{:.3f}".format, found.log_loss, None, found.baseline_log_loss)
    if not found.is_rare:
        return (balanced + accuracy if found.balanced else accuracy + balanced) + auc + log_loss
    precision = found.average_precision, found.average_precision_interval, found.positive_rate
    ranking = auc + _headline("Average precision", "{:.3f}".format, *precision)
    ranking += _headline("Lift in the top tenth", "{:.1f}".format, found.lift, found.lift_interval, 1)
    return ranking + (balanced if found.balanced else accuracy)


def of_numbers(found: NumberFindings) -> list[Headline]:
    return [
        *_headline("RMSE", figure, found.rmse, found.interval, found.baseline),
        *_headline("MAE", figure, found.mae, found.mae_interval, found.baseline_mae),
        *_headline("R²", "{:.3f}".format, found.r2, found.r2_interval, None),
        *_headline("Within the 90% range", percent, found.in_range, None, None),
    ]


def decision(found: ClassFindings) -> str | None:
    """What the threshold finds and what it costs, where one was set or the outcome is rare."""
    aim, made = found._evidence.aim, found.decision
    if made is None or found.threshold is None or not (aim or found.is_rare):
        return None
    name, positives = quoted(found.positive), made.found + made.missed
    purpose = f", set to {aim.purpose(found.positive)}," if aim else ""
    sentence = (
        f"A threshold of {max(found.threshold, 0):.3g}{purpose} finds {made.found:,} of {positives:,} {name} "
        f"({percent(found.per_class[found.positive].recall)}), with {count(made.false_alarms, 'false alarm')}."
    )
    if made.cost is not None and aim.cost:
        plain = min(aim.cost * positives, found.tested - positives)
        return f"{sentence} That costs {made.cost:,.0f}, against {plain:,.0f} for giving every row the same answer."
    return sentence if aim else f"{sentence} --recall, --precision or --cost moves it."


def shuffled(found: ClassFindings | NumberFindings) -> str | None:
    """The estimate from shuffled rows and what it means, where it is clearly better than that for later rows."""
    if found.shuffled is None:
        return None
    score = f"an RMSE of {figure(found.shuffled)}" if found.task == "regression" else f"{found.shuffled:.1%} right"
    return f"Shuffled rows give {score}. That holds only for filling gaps among these dates, not for later rows."


def _headline(
    name: str, spell: Callable[[float], str], value: float | None, interval: Interval | None, baseline: float | None
) -> list[Headline]:
    if value is None:
        return []
    return [
        Headline(
            name, spell(value), " to ".join(map(spell, interval or ())), "" if baseline is None else spell(baseline)
        )
    ]
