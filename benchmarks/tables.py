"""The labelled tables that benchmarks run on."""

from collections.abc import Callable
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


def awkward() -> list[tuple[Table, Callable]]:
    """Generated tables of unusual types and shapes, each with the function that gives its features their form."""

    def made(name, rows, columns, **options):
        return Table(name, *datasets.make_classification(rows, columns, n_informative=10, random_state=0, **options))

    rng, plain = np.random.default_rng(0), made("plain", 4000, 20, n_classes=3)
    return [
        (Table("float32", plain.features.astype(np.float32), plain.labels), np.ascontiguousarray),
        (Table("Fortran", plain.features, plain.labels), np.asfortranarray),
        (Table("frame, text", plain.features, np.array(["ant", "bee", "cow"], object)[plain.labels]), pd.DataFrame),
        (made("100 classes", 4000, 20, n_classes=100), np.ascontiguousarray),
        (made("1:100", 8000, 20, weights=[0.99], flip_y=0), np.ascontiguousarray),
        (made("100x20000", 100, 20_000), np.ascontiguousarray),
        (Table("noise", rng.normal(size=(4000, 20)), rng.integers(2, size=4000)), np.ascontiguousarray),
        (made("200k rows", 200_000, 12), np.ascontiguousarray),
    ]
