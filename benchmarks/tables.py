"""The labelled tables that benchmarks run on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.preprocessing import minmax_scale


@dataclass
class Table:
    name: str
    features: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def scaled(self) -> np.ndarray:
        """The features, with each column stretched to [-1, 1]."""
        return minmax_scale(self.features, (-1, 1))


def read_folder(folder: Path) -> list[Table]:
    """Every CSV file in `folder`, gzipped or not: a header, numeric columns, and the label last."""
    frames = {path.name.split(".")[0]: pd.read_csv(path) for path in sorted(folder.glob("*.csv*"))}
    return [
        Table(
            name,
            np.ascontiguousarray(frame.iloc[:, :-1], float),
            pd.factorize(frame.iloc[:, -1], sort=True)[0],
        )
        for name, frame in frames.items()
    ]


def shipped() -> list[Table]:
    """Tables that scikit-learn ships, and two larger ones that it generates."""
    made = {"n_informative": 8, "n_clusters_per_class": 3, "random_state": 0}
    return [
        Table("wine", *datasets.load_wine(return_X_y=True)),
        Table("wdbc", *datasets.load_breast_cancer(return_X_y=True)),
        Table("digits", *datasets.load_digits(return_X_y=True)),
        Table("made-5k", *datasets.make_classification(5_000, 40, n_classes=6, **made)),
        Table("made-20k", *datasets.make_classification(20_000, 12, **made)),
    ]
