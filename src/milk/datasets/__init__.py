"""Three small public tables.

- `iris`: 150 flowers of three species, measured by Anderson and published by Fisher (1936).
- `wine`: 178 wines of three cultivars, by Aeberhard and Forina (UCI Machine Learning Repository, CC BY 4.0).
- `penguins`: 344 birds, with text columns and blanks, by Gorman, Horst and Hill (Palmer Station LTER, CC0).
"""

from pathlib import Path

import numpy as np

from milk._core.options import check_choice
from milk._runtime.types import Floats, Ints

__all__ = ["load", "path"]


def path(name: str) -> Path:
    """Where the CSV file of 'iris', 'wine' or 'penguins' is."""
    return Path(__file__).with_name(f"{check_choice('name', name, ('iris', 'wine', 'penguins'))}.csv")


def load(name: str) -> tuple[Floats, Ints]:
    """The features and labels of 'iris' or 'wine'.

    >>> features, labels = load("iris")
    >>> features.shape, labels.shape
    ((150, 4), (150,))
    """
    table = np.loadtxt(path(check_choice("name", name, ("iris", "wine"))), delimiter=",", skiprows=1)
    return table[:, :-1].copy(), table[:, -1].astype(np.intp)
