"""Results as HTML. The templates escape every value, and draw their charts as inline SVG."""

import functools
import platform
from importlib import metadata
from typing import Any

import jinja2
import numpy as np

from milk._runtime.version import __version__
from milk.tables import wording
from milk.tables.fit.table import Table
from milk.tables.report import summaries

_MOST_COLUMNS = 200


def render(template: str, table: Table, parts: dict[str, Any]) -> str:
    """A result about `table`: a whole page, or a fragment for a notebook, as `parts["whole_page"]` says."""
    versions = [f"{name} {metadata.version(name)}" for name in ("NumPy", "Numba", "Polars")]
    return (
        _environment()
        .get_template(template)
        .render(
            parts,
            table=table,
            columns=_column_rows(table),
            versions=", ".join([f"milk {__version__}", *versions, f"Python {platform.python_version()}"]),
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
    environment.filters |= {
        "percent": wording.percent,
        "figure": wording.figure,
        "counted": wording.count,
        "census": summaries.column_census,
    }
    return environment


def _column_rows(table: Table) -> list[dict[str, Any]]:
    features = {column.name: column for column in table.features}
    rows = []
    for name, kind in list(table.kinds.items())[:_MOST_COLUMNS]:
        column = features.get(name)
        missing = int(np.isnan(column.values).sum()) if column else 0
        summary = summaries.outline(column) if column else table.left_out[name]
        if not column and summary in ("the target", "the groups"):
            kind, summary = summary.removeprefix("the "), ""
        rows.append({"name": name, "kind": kind, "missing": missing, "summary": summary})
    return rows
