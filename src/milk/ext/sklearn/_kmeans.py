"""k-means as a scikit-learn clusterer."""

from dataclasses import KW_ONLY
from typing import Any, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin

from milk._core.inputs import as_matrix
from milk._core.options import check_count, check_number
from milk._core.randomness import generator
from milk._core.record import record
from milk._runtime.types import Floats, Ints
from milk.ext.sklearn._base import Estimator
from milk.unsupervised._kmeans.checks import read_start
from milk.unsupervised._kmeans.runs import euclidean_kmeans
from milk.unsupervised.kmeans import assign_centroids, residual_sum_squares
from milk.unsupervised.pdist import pdist


@record
class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """`kmeans`, with scikit-learn's rule for stopping. Rows have no weights.

    Parameters
    ----------
    n_clusters, n_init, max_iter, tol, random_state
        As in scikit-learn.
    init : {'k-means++', 'random'} or array-like
    algorithm, copy_x, verbose
        They have no effect. `X` is never changed.

    Examples
    --------
    >>> KMeans(2, init=[[0], [1]]).fit([[0], [2], [10], [12]]).cluster_centers_.ravel()
    array([ 1., 11.])
    """

    n_clusters: int = 8
    _: KW_ONLY
    init: Any = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    verbose: int = 0
    random_state: Any = None
    copy_x: bool = True
    algorithm: str = "lloyd"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of `X`, and keep the best of `n_init` runs."""
        self.__dict__.pop("cluster_centers_", None)
        matrix = as_matrix(self._training_matrix(X), "X", allow="anything")
        k, max_iter = check_count("n_clusters", self.n_clusters), check_count("max_iter", self.max_iter)
        if k > len(matrix):
            raise ValueError(f"n_clusters is {k}, but n_samples={len(matrix)}. Ask for fewer clusters.")
        init = self.init if isinstance(self.init, str) else read_start(self.init, k, matrix)
        tol, rng = check_number("tol", self.tol, least=0), generator(self.random_state, "random_state")
        with self._fitting():
            best, self.inertia_ = euclidean_kmeans(matrix, k, init, self._run_count(), max_iter, tol, rng)
        self.labels_, self.n_iter_ = best.labels, best.updates
        self.cluster_centers_, self._n_features_out = best.centroids, len(best.centroids)
        return self

    def predict(self, X: Any) -> Ints:
        """The number of each row's nearest centre."""
        with self._threads():
            return assign_centroids(self._matrix(X), self.cluster_centers_)

    def transform(self, X: Any) -> Floats:
        """The distance from each row to each centre."""
        matrix = self._matrix(X)
        with self._threads():
            return pdist(matrix, self.cluster_centers_, "euclidean").astype(matrix.dtype, copy=False)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the sum of the squared distances to the nearest centres."""
        matrix = self._matrix(X)
        with self._threads():
            return -residual_sum_squares(matrix, assign_centroids(matrix, self.cluster_centers_), self.cluster_centers_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _run_count(self) -> int:
        drawn = isinstance(self.init, str)
        if drawn:
            self._require("init", "k-means++", "random", cure="It may also be an array of centres.")
        else:
            self._require("n_init", "auto", 1, cure="Every run from the centres in init would be the same.")
        if self.n_init == "auto":
            return 10 if drawn and self.init == "random" else 1
        return check_count("n_init", self.n_init)
