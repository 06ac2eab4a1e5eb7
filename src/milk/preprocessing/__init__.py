"""Scaling columns and splitting rows."""

from milk.preprocessing.scalers import MinMaxScaler, StandardScaler, scale
from milk.preprocessing.splitting import train_test_split

__all__ = [
    "MinMaxScaler",
    "StandardScaler",
    "scale",
    "train_test_split",
]
