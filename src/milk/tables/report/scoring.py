"""A trained model's evidence, from a table of labelled rows that it has not seen."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from milk._core.data import TrainingSet
from milk._core.raw import RawTable
from milk._core.targets import Classes, Numbers
from milk._runtime.types import Array, Floats, Ints
from milk.tables.explain.scrambling import ScramblePlan
from milk.tables.fit.intervals import Sample
from milk.tables.fit.outer_folds import time_blocks
from milk.tables.fit.predictor import Predictor
from milk.tables.fit.split import Split
from milk.tables.fit.subjects import joined
from milk.tables.fit.table import Table
from milk.tables.fit.task import labelled_rows, rarer_of_two
from milk.tables.fit.training_facts import TrainingFacts
from milk.tables.read.columns import Column, ColumnReader
from milk.tables.read.feature import TableFeature, sources
from milk.tables.read.new_table import NewTable, Rows
from milk.tables.read.selection import features_of
from milk.tables.report.evidence import Evidence, Method
from milk.tables.report.explanation import Explanation
from milk.tables.wording import count, quoted, some

_LEAST_UNITS = 5


def labelled_table(new: NewTable, rows: Rows, target: TableFeature, classes: Array | None) -> Table:
    """The `rows` that were read from a new table, with their target. A label that is new becomes one more class."""
    sheet, name = rows.sheet, rows.sheet.find(target.name, "target")
    keywords = {keyword: getattr(new.reading, keyword) for keyword in ("decimal", "missing")}
    labels = NewTable([replace(target, name=name)], new.keep_case, sheet.cells.select(name), keywords)
    values, notes = labels.whole().cells[:, 0].copy(), list(new.notes)
    if np.isnan(values).all():
        why = labels.losses[0] if labels.losses else f"No row of {sheet.name} has a label."
        raise ValueError(f"The target column {quoted(name)} gives nothing to score by. {why}")
    if classes is None:
        notes += labels.losses
    elif len(strange := np.flatnonzero(values < 0)):
        names, codes = np.unique([str(cell).strip() for cell in sheet.cells[name].gather(strange)], return_inverse=True)
        if len(strange) == np.count_nonzero(~np.isnan(values)):
            raise ValueError(
                f"No label in column {quoted(name)} is one of the model's classes: it holds "
                f"{some([*map(quoted, names.tolist())])}, and they are {some([*map(quoted, classes.tolist())])}."
            )
        values[strange] = len(classes) + codes
        classes = np.array([*classes.tolist(), *names.tolist()], object)
        listing = sheet.list_rows(strange, "with them")
        notes.append(
            f"The model never saw the classes {some([*map(quoted, names.tolist())])}, so got wrong the {listing}."
        )
    features = _columns(new.features, rows)
    unused = set(sheet.cells.columns) - {column.source for column in features}
    left_out = dict.fromkeys(unused, "not in the model") | {name: "the target"}
    return Table(sheet, new.reading, features, left_out, notes, Column(name, target.kind, values), classes)


def evidence_of(
    table: Table, cells: RawTable, predictor: Predictor, facts: TrainingFacts, known: Array | None
) -> Evidence:
    """`known` are the model's classes, with which the table's begin."""
    assert table.target is not None
    rows = labelled_rows(table, table.target)
    truth, cells, classes = table.target.values[rows], cells.take(rows), table.classes
    data = TrainingSet(cells, Numbers(truth) if classes is None else Classes(truth.astype(np.intp), classes))
    extra = 0 if classes is None or known is None else len(classes) - len(known)

    def widened(values: Floats) -> Floats:
        return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, extra)]) if extra else values

    def predict(scrambled: Floats) -> Floats:
        return widened(predictor.expectations(replace(cells, cells=scrambled), known))

    answers, (split, sample) = predictor.answers(cells, known), _dependence(table, rows, facts)
    if answers.probabilities is not None:
        answers = replace(answers, probabilities=widened(answers.probabilities))
    if facts.baseline is not None:
        baseline, positive = widened(facts.baseline), facts.positive
    else:  # a model of milk 1.0, so these rows must stand in for its training rows
        baseline = np.bincount(data.codes, minlength=len(data.classes)) / len(rows)
        positive = rarer_of_two(baseline[: len(baseline) - extra])
    table.notes[:0] = facts.seen.notes(data) if facts.seen else []
    plan, everyone = ScramblePlan.of(data, sources(features_of(table.features)), 0), np.arange(len(rows))
    scrambles = plan.run(predict, data, everyone, everyone, 1)
    followed = positive if classes is not None and len(classes) == 2 else None
    return Evidence(
        table=table,
        target=table.target.name,
        labelled=len(rows),
        rows=rows,
        truth=data.target.values,
        classes=classes,
        answers=answers,
        baseline=np.broadcast_to(baseline, len(rows) if classes is None else (len(rows), len(classes))),
        sample=sample,
        method=Method(split.kind, _sentence(split, len(rows)), str(facts.summary.get("learner", "a saved model"))),
        explanation=Explanation(plan, [scrambles], data, table.features, sample.units, followed),
        positive=positive,
        aim=facts.aim,
        threshold=predictor.threshold(known),
    )


def _columns(features: Sequence[TableFeature], rows: Rows) -> list[Column]:
    """One for each column of the cells, under the table's own names. A category's new levels count as one."""
    columns, parts = [], [(feature, part) for feature in features for part in feature.parts]
    for (feature, part), values in zip(parts, rows.cells.T, strict=True):
        name = rows.sheet.match(feature.name) or feature.name
        if part:
            columns.append(Column(f"{name} ({part})", "number", values, source=name, part=part))
        elif feature.kind == "category":
            levels = [*feature.levels, "(new)"]
            columns.append(Column(name, "category", np.where(values < 0, len(levels) - 1, values), levels))
        else:
            columns.append(Column(name, feature.kind, values, rows.texts if feature.kind == "text" else ()))
    return columns


def _dependence(table: Table, rows: Ints, facts: TrainingFacts) -> tuple[Split, Sample]:
    """The columns that decided the split in training set the units here too, if the table has them."""
    reader = ColumnReader(table.sheet, table.reading)
    dates = [column for column in table.features if facts.time and column.name == table.sheet.match(facts.time)]
    if dates and len(np.unique(blocks := time_blocks(np.nan_to_num(dates[0].values[rows])))) >= _LEAST_UNITS:
        return Split(times=blocks, time=dates[0].name), Sample.of(blocks)
    if names := [found for name in facts.groups if (found := table.sheet.match(name))]:
        origins = joined([np.nan_to_num(reader.read(name, "category").values[rows], nan=-1) for name in names])
        if origins.any():
            return Split(origins, groups=names), Sample(origins)
    return Split(), Sample(np.arange(len(rows)))


def _sentence(split: Split, rows: int) -> str:
    units = {"time": f"spans of {quoted(split.time)}", "groups": "each " + " and ".join(map(quoted, split.groups))}
    basis = f", and the intervals allow for likeness within {units[split.kind]}" if split.kind in units else ""
    return f"The trained model predicted {count(rows, 'row')} that it is taken not to have seen{basis}."
