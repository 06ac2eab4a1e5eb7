"""`milk info`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import milk
from milk.tables.read.cells.numbers import CLOCKS
from milk.tables.read.feature import TableFeature
from milk.tables.wording import count, figure, printable, quoted, some

_SCORES = {"auc": "AUC", "log_loss": "log loss", "rmse": "RMSE", "mae": "MAE", "r2": "R²"}
_MOST_COLUMNS = 200


def info(
    model: Annotated[Path, Argument(metavar="MODEL.milk", help="What `milk train` or `milk cluster --save` saved.")],
    as_json: Annotated[bool, Option("--json", help="Print it as JSON.")] = False,
) -> None:
    """Show what a saved model predicts, which columns it needs, and how it was trained."""
    loaded = milk.load(model)
    if not isinstance(loaded, milk.tables.TableModel | milk.tables.ClusterModel):
        raise ValueError(
            f"{model} holds a {type(loaded).__name__}, a model of arrays, which keeps no record of its training. "
            "Open it in Python with milk.load."
        )
    facts = loaded.info()
    if as_json:
        print(json.dumps(facts, default=str))
        return
    for name, value in _rows(facts):
        print(printable(f"{name:<10}{value}"))
    print(f"\nIt needs {count(len(loaded.features), 'column')}:")
    width = min(max(len(printable(feature.name)) for feature in loaded.features), 40)
    for feature in loaded.features[:_MOST_COLUMNS]:
        print(f"  {printable(feature.name):<{width}}  {printable(_described(feature))}")
    if len(loaded.features) > _MOST_COLUMNS:
        print(f"  and {len(loaded.features) - _MOST_COLUMNS:,} more, which --json lists")


def _rows(facts: dict[str, Any]) -> list[tuple[str, str]]:
    """The facts that the model has, in words."""
    rows = [("Task", facts["task"] + (f" of {facts['target']}" if "target" in facts else ""))]
    if classes := facts.get("classes"):
        rows.append(("Classes", some([str(label) for label in classes], most=12)))
    if facts.get("threshold") is not None:
        rows.append(("Answers", f"{facts['positive']} above a probability of {facts['threshold']:.3g}"))
    if sizes := facts.get("sizes"):
        rows.append(("Clusters", f"{len(sizes)}, with a silhouette of {facts['silhouette']:.2f}"))
    if facts.get("rows") is None:
        return [*rows, ("Trained", f"by milk {facts['version']}, which kept no record of its split or its score")]
    rows.append(("Trained", f"on {count(facts['rows'], 'row')}, by milk {facts['version']}"))
    if "learner" in facts:
        scores = [f"{_SCORES.get(name, name)} {_score(name, score)}" for name, score in facts["held_out"].items()]
        rows += [("Learner", facts["learner"]), ("Split", f"{facts['split']}. {facts['split_reason']}")]
        rows.append(("Held out", ", ".join(scores) or "not measured in training. `milk evaluate` measures it."))
    return rows


def _score(name: str, score: float) -> str:
    """As a report writes it."""
    return f"{score:.1%}" if name == "accuracy" else figure(score) if name in ("rmse", "mae") else f"{score:.3f}"


def _described(feature: TableFeature) -> str:
    if feature.kind == "category":
        return f"category: {some([quoted(level) for level in feature.levels[:5]], len(feature.levels))}"
    if feature.notation in CLOCKS:
        return "time, such as 14:35"
    return f"{feature.kind}, in {feature.unit}" if feature.unit else feature.kind
