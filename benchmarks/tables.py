"""The labelled tables that benchmarks run on."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.preprocessing import minmax_scale

from benchmarks import public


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
    return [_table(name, frame.iloc[:, :-1], frame.iloc[:, -1]) for name, frame in frames.items()]


def numeric() -> list[Table]:
    """Eight public tables, with indicators for their categories and means in their gaps."""
    names = "ad_data", "GSOEP9402", "OJ", "attrition", "email", "mlc_churn", "wa_churn", "taxi"
    frames = {source.name: source.read() for source in public.CLASSES if source.name in names}
    return [_table(name, pd.get_dummies(frame.drop(columns="target")), frame.target) for name, frame in frames.items()]


def _table(name: str, features: pd.DataFrame, labels: pd.Series) -> Table:
    filled = features.astype(float).fillna(features.mean())
    return Table(name, np.ascontiguousarray(filled), pd.factorize(labels, sort=True)[0])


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
