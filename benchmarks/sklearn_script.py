"""What one would write with scikit-learn instead of `milk evaluate`: python sklearn_script.py FILE TARGET [FOLDS]

It prints the accuracy as JSON. FOLDS runs only that many of the ten outer folds.
"""

import json
import sys

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

if __name__ == "__main__":
    table = pd.read_csv(sys.argv[1])
    labels = table.pop(sys.argv[2])
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_exclude="number")),
    )
    grid = {"svc__C": 2.0 ** np.arange(-2, 9, 2), "svc__gamma": 2.0 ** np.arange(-4, 4) / (2 * table.shape[1])}
    search = GridSearchCV(make_pipeline(encoder, SVC()), grid, n_jobs=-1)
    folds = list(StratifiedKFold(10, shuffle=True, random_state=0).split(table, labels))
    scores = cross_val_score(search, table, labels, cv=folds[: int(sys.argv[3]) if sys.argv[3:] else None])
    print(json.dumps({"accuracy": scores.mean()}))
