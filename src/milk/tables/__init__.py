"""From a table as people hold it to a report, a model and predictions.

Polars and the other table libraries load only once one of these functions is asked for.
"""

import importlib
from typing import TYPE_CHECKING, Any

from milk.tables.clusters.cluster_model import ClusterModel
from milk.tables.fit import learners as learners  # a worker must know its record before it is sent one
from milk.tables.read import forks as forks
from milk.tables.table_model import TableModel

if TYPE_CHECKING:
    from milk.tables.clusters.clustering import Clustering, cluster
    from milk.tables.evaluation import evaluate
    from milk.tables.read.reading import read_table
    from milk.tables.report.reports import Report
    from milk.tables.training import train

__all__ = ["ClusterModel", "Clustering", "Report", "TableModel", "cluster", "evaluate", "read_table", "train"]

_HOMES = {
    "Clustering": "clusters.clustering",
    "Report": "report.reports",
    "cluster": "clusters.clustering",
    "evaluate": "evaluation",
    "read_table": "read.reading",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
