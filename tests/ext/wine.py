"""The table that the tests of the scikit-learn adapters share."""

import numpy as np
import pandas as pd

import milk

RAW, Y = milk.datasets.load("wine")
X, NAMES = milk.zscore(RAW), np.array(["red", "rosé", "white"])[Y]
FRAME = pd.DataFrame(X, index=np.arange(len(X))[::-1], columns=list("abcdefghijklm"))
