"""scikit-learn estimators, whose samples are nodes of one graph."""

import copy
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Shaped
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from ncgt_jax import api
from ncgt_jax.analysis.predict import rows_of
from ncgt_jax.config import DataConfig
from ncgt_jax.config.files import GivenConfig, config_for
from ncgt_jax.config.schema import SETTINGS, flatten
from ncgt_jax.errors import NcgtError, did_you_mean
from ncgt_jax.graph.record import UNLABELLED, Graph, Rows, Targets
from ncgt_jax.graph.splits import draw_split, strata, with_split
from ncgt_jax.graph.targets import without_target
from ncgt_jax.tables.files import reading
from ncgt_jax.wording import examples

_NESTED = "config__"


class _NodeEstimator(BaseEstimator):
    _kind: ClassVar[str]

    def __init__(
        self, graph: Graph, config: GivenConfig = "auto", verbose: bool | None = False
    ) -> None:
        self.graph, self.config, self.verbose = graph, config, verbose

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the estimator's parameters.

        Args:
            deep: Whether to add each setting, under a name such as `config__train__epochs`.

        Returns:
            The values by name.

        Raises:
            NcgtError: If `deep` is true and `config` is faulty.

        Example:
            >>> estimator.get_params()["config__train__learner"]
            'trees'
        """
        settings = flatten(config_for(self.config).as_json()) if deep else {}
        nested = {_NESTED + name.replace(".", "__"): each for name, each in settings.items()}
        return super().get_params(deep=False) | nested

    def set_params(self, **params: Any) -> Self:
        """Change parameters or settings, as a grid search does.

        Args:
            **params: `graph`, `config`, `verbose`, or any setting of docs/settings.md under a name
                such as `config__train__epochs`.

        Returns:
            The estimator itself.

        Raises:
            NcgtError: If a name is unknown, or a setting's value is out of range.

        Example:
            >>> estimator.set_params(config__trees__leaves=15).config.trees.leaves
            15
        """
        nested = {name: params.pop(name) for name in list(params) if name.startswith(_NESTED)}
        for name, value in params.items():
            if name not in (own := self.get_params(deep=False)):
                raise NcgtError(f"There is no parameter {name!r}.{did_you_mean(name, own)}")
            setattr(self, name, value)
        if nested:
            now, whole = self.get_params(), config_for(self.config)
            # A setting that is named is no longer varied, so only changes are passed on.
            changes = {
                name.removeprefix(_NESTED).replace("__", "."): value
                for name, value in nested.items()
                if len(nested) < len(SETTINGS) or value != now[name]
            }
            self.config = whole.updated(changes) if changes else self.config
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = tags.input_tags.string = True
        return tags

    def __sklearn_clone__(self) -> Self:
        """Clones share the graph, which is immutable and may be large."""
        without_graph = copy.copy(self).set_params(graph=None)
        return BaseEstimator.__sklearn_clone__(without_graph).set_params(graph=self.graph)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these targets alone. The graph's own labels and splits are hidden.

        The config's `data.val_fraction` of them, drawn by `data.split_seed`, are for validation.

        Args:
            X: Ids of the graph's nodes, as a list or one column.
            y: The target of each.
            sample_weight: Each node's weight in training, from 0 up. A node of weight 0 is treated
                as unlabelled.

        Returns:
            The estimator itself.

        Raises:
            NcgtError: If an id is unknown or repeated, a target is missing, the lengths differ, or
                the graph is one of links or has times.

        Example:
            >>> weights = 1 + (papers["year"] >= 2020)
            >>> estimator = estimator.fit(X, y, sample_weight=weights)
        """
        if not isinstance(self.graph, Graph) or self.graph.task != "auto":
            raise NcgtError(
                f"{type(self).__name__} takes a Graph of nodes without times, not this "
                f"{type(self.graph).__name__}. Build one with ncgt_jax.from_frames."
            )
        config = config_for(self.config)
        rows, y = rows_of(self.graph, _ids(X)), _column("y", "one target a node", y)
        self._check(rows, y)
        weights, of_task = _weights(sample_weight, len(rows)), {}
        rows, y = rows[weights > 0], y[weights > 0]  # Or their targets would still be inputs.
        if np.ptp(weights := weights[weights > 0]):
            of_task["sample_weight"] = np.zeros(self.graph.num_nodes)
            of_task["sample_weight"][rows] = weights / weights.mean()
        shares = DataConfig(
            val_fraction=config.data.val_fraction,
            test_fraction=0,
            split_seed=config.data.split_seed,
        )
        graph = without_target(self.graph).changed(of_task=of_task, **self._targets(rows, y))
        graph = with_split(graph, draw_split(strata(graph), shares, []))
        used = {
            name: getattr(graph.encoding.config, name) for name in ("val_fraction", "split_seed")
        }
        config = config.updated({"task.kind": self._kind, "data": used})
        self.model_, self.n_features_in_ = api.fit(graph, config, verbose=self.verbose), 1
        return self

    def _check(self, rows: Rows, y: Shaped[np.ndarray, " targets"]) -> None:
        if len(y) != len(rows):
            raise NcgtError(f"X has {len(rows):,} ids, and y has {len(y):,} targets.")
        for fault, faulty in (
            ("X repeats ids", np.flatnonzero(np.bincount(rows) > 1)),
            ("y has no target for ids", rows[pd.isna(y)]),
        ):
            if len(faulty):
                ids = examples(self.graph.ids[row] for row in faulty)
                raise NcgtError(
                    f"{fault} {ids}. Give each node once, and only those with a target."
                )

    def _targets(self, rows: Rows, y: Shaped[np.ndarray, " rows"]) -> dict[str, Any]:
        """As fields of a Graph."""
        raise NotImplementedError

    def _predicted(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self, "model_")
        return self.model_.predict(_ids(X))


class NodeClassifier(ClassifierMixin, _NodeEstimator):
    """A scikit-learn classifier whose samples are the ids of one graph's nodes.

    Args:
        graph: A graph of nodes without times. Clones share it.
        config: As for `ncgt_jax.fit`. Each setting is also a nested parameter, such as
            `config__train__epochs`.
        verbose: As for `ncgt_jax.fit`, but false by default.

    Attributes:
        model_: The fitted `Model`.
        classes_: The classes that `fit` saw, sorted.
        n_features_in_: It is always 1, for the column of ids.

    Example:
        >>> import pandas as pd
        >>> papers = pd.read_csv("nodes.csv")
        >>> graph = ncgt_jax.from_frames(papers, "edges.csv", label_column="topic")
        >>> X, y = papers["id"], papers["topic"]
        >>> estimator = ncgt_jax.NodeClassifier(graph, "quick").fit(X, y)
    """

    _kind = "classification"

    def predict(self, X: Any) -> Shaped[np.ndarray, " rows"]:
        """Predict classes. A fitted threshold can choose the less likely of two classes.

        Args:
            X: Ids of the graph's nodes, as a list or one column.

        Returns:
            One of `classes_` for each id.

        Raises:
            NcgtError: If an id is unknown.
            NotFittedError: If `fit` has not been called.

        Example:
            >>> estimator.predict(["p1", "p2"]).tolist()
            ['physics', 'biology']
        """
        labels = self._predicted(X)["label"].astype(str)
        return self.classes_[pd.Index(self.model_.graph.class_names).get_indexer(labels)]

    def predict_proba(self, X: Any) -> Float[np.ndarray, "rows classes"]:
        """Predict the probability of each class.

        Args:
            X: Ids of the graph's nodes, as a list or one column.

        Returns:
            A row for each id, with its columns in the order of `classes_`.

        Raises:
            NcgtError: If an id is unknown.
            NotFittedError: If `fit` has not been called.

        Example:
            >>> estimator.predict_proba(["p1", "p2", "p3"]).shape
            (3, 2)
        """
        table = self._predicted(X)
        return table[[f"p_{name}" for name in self.model_.graph.class_names]].to_numpy(float)

    def _targets(self, rows: Rows, y: Shaped[np.ndarray, " rows"]) -> dict[str, Any]:
        if y.dtype.kind == "f" and (np.floor(y) < y).any():
            raise NcgtError(
                "y has fractions, which are no classes. NodeRegressor predicts numbers."
            )
        labels = np.full(self.graph.num_nodes, UNLABELLED, np.int32)
        with reading("y", "classes of one type"):
            self.classes_, labels[rows] = np.unique(y, return_inverse=True)
        return {"labels": labels, "class_names": tuple(map(str, self.classes_))}


class NodeRegressor(RegressorMixin, _NodeEstimator):
    """A scikit-learn regressor whose samples are the ids of one graph's nodes.

    Args:
        graph: A graph of nodes without times. Clones share it.
        config: As for `ncgt_jax.fit`. Each setting is also a nested parameter, such as
            `config__train__epochs`.
        verbose: As for `ncgt_jax.fit`, but false by default.

    Attributes:
        model_: The fitted `Model`, whose `predict` also gives intervals.
        n_features_in_: It is always 1, for the column of ids.

    Example:
        >>> import pandas as pd
        >>> papers = pd.read_csv("nodes.csv")
        >>> graph = ncgt_jax.from_frames(papers, "edges.csv", label_column="citations")
        >>> X, y = papers["id"], papers["citations"]
        >>> estimator = ncgt_jax.NodeRegressor(graph, "quick").fit(X, y)
    """

    _kind = "regression"

    def predict(self, X: Any) -> Float[np.ndarray, " rows"]:
        """Predict numbers.

        Args:
            X: Ids of the graph's nodes, as a list or one column.

        Returns:
            A number for each id.

        Raises:
            NcgtError: If an id is unknown.
            NotFittedError: If `fit` has not been called.

        Example:
            >>> estimator.predict(["p1", "p2"]).shape
            (2,)
        """
        return self._predicted(X)["value"].to_numpy(float, copy=True)

    def _targets(self, rows: Rows, y: Shaped[np.ndarray, " rows"]) -> dict[str, Any]:
        values = np.full((self.graph.num_nodes, 1), np.nan)
        with reading("y", "finite numbers"):
            values[rows, 0] = np.asarray_chkfinite(y, float)
        return {"targets": Targets("numbers", ("y",), values)}


def _weights(given: Any, count: int) -> Float[np.ndarray, " count"]:
    with reading("sample_weight", "finite numbers"):
        weights = np.ones(count) if given is None else np.asarray_chkfinite(given, float)
    if weights.shape != (count,) or (weights < 0).any() or not weights.any():
        raise NcgtError(f"sample_weight must be {count:,} numbers from 0 up, and not all 0.")
    return weights


def _ids(X: Any) -> list[Any]:
    ids = _column("X", "node ids", X)
    # scikit-learn's transformers turn whole numbers into floats.
    is_whole = ids.dtype.kind == "f" and np.isfinite(ids).all() and (np.floor(ids) == ids).all()
    return (ids.astype(np.int64) if is_whole else ids).tolist()


def _column(name: str, content: str, given: Any) -> Shaped[np.ndarray, " rows"]:
    with reading(name, content):
        array = np.asarray(given)
    if not array.ndim or array.shape[1:] not in ((), (1,)):
        raise NcgtError(
            f"{name} must hold {content}, as a list or one column, not have shape {array.shape}."
        )
    return array.ravel()
