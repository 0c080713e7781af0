"""Fitted table models as plain arrays, so that they outlive the libraries that fitted them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
from numba import njit
from scipy.special import log_expit

# A forest's share of votes can be exactly 0 or 1; this keeps its logarithm finite.
VOTE_FLOOR = 0.002


@dataclass(frozen=True)
class Layers:
    """Linear layers with ReLU between; a single one is logistic regression.

    The outputs are log-odds against the first class or, if there is one per class, against all the rest.
    """

    kind: ClassVar[str] = "layers"
    weights: list[np.ndarray]
    biases: list[np.ndarray]
    classes: int

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        for index, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            inputs = (np.maximum(inputs, 0) if index else inputs) @ weights + biases
        return log_expit(inputs) if inputs.shape[1] == self.classes else np.pad(inputs, ((0, 0), (1, 0)))

    def as_arrays(self) -> dict[str, np.ndarray]:
        arrays = {f"weights{index}": weights for index, weights in enumerate(self.weights)}
        return (
            arrays
            | {f"biases{index}": biases for index, biases in enumerate(self.biases)}
            | {"classes": np.array(self.classes)}
        )

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Layers":
        layers = range(len(arrays) // 2)
        return cls(
            [arrays[f"weights{i}"] for i in layers], [arrays[f"biases{i}"] for i in layers], int(arrays["classes"])
        )


@dataclass(frozen=True)
class Trees:
    """All trees' nodes, end to end. A row goes left if its value is at most the threshold; a leaf has `left` -1."""

    kind: ClassVar[str] = "trees"
    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray  # float32, like the inputs
    left: np.ndarray
    right: np.ndarray
    rows: np.ndarray  # training rows that reached the node, for TreeSHAP
    values: np.ndarray  # (nodes, classes); the trees' leaves are summed
    offset: np.ndarray
    votes: np.ndarray  # true if the sums are probabilities, false if they are logits

    def require_sound(self, inputs: int) -> None:
        """Compiled loops do not check their indices, and these arrays may have come from a file."""
        nodes, inner = np.arange(len(self.left)), self.left >= 0
        sizes = {len(array) for array in (self.feature, self.threshold, self.right, self.rows, self.values)}
        sound: Any = sizes == {len(nodes)} and self.values.ndim == 2 and np.isin(self.roots, nodes).all()
        sound = sound and all(
            ((child > nodes) & (child < len(nodes)))[inner].all() for child in (self.left, self.right)
        )
        if not (sound and ((self.feature >= 0) & (self.feature < inputs))[inner].all()):
            raise ValueError("the trees' nodes do not fit together")

    def sums(self, inputs: np.ndarray) -> np.ndarray:
        self.require_sound(inputs.shape[1])
        walked = _walk(
            np.ascontiguousarray(inputs, np.float32),
            self.roots,
            self.feature,
            self.threshold,
            self.left,
            self.right,
            self.values,
        )
        return walked + self.offset

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        return np.log(self.sums(inputs) + VOTE_FLOOR) if self.votes else self.sums(inputs)

    def as_arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Trees":
        return cls(**arrays)

    @classmethod
    def from_forest(cls, forest: Any) -> "Trees":
        trees = [estimator.tree_ for estimator in forest.estimators_]
        parts = [
            (
                t.feature,
                t.threshold,
                t.children_left,
                t.children_right,
                t.weighted_n_node_samples,
                t.value[:, 0] / len(trees),
            )
            for t in trees
        ]
        return cls.joined(parts, np.zeros(forest.n_classes_), votes=True)

    @classmethod
    def from_boosting(cls, boosting: Any) -> "Trees":
        """From a `HistGradientBoostingClassifier`, whose trees scikit-learn shows only privately."""
        classes, parts = len(boosting.classes_), []
        for stage in boosting._predictors:
            for output, tree in enumerate(stage, classes - len(stage)):
                nodes, values = tree.nodes, np.zeros((len(tree.nodes), classes))
                values[:, output] = nodes["value"]
                left, right = (
                    np.where(nodes["is_leaf"], -1, nodes[side].astype(np.int64)) for side in ("left", "right")
                )
                parts.append((nodes["feature_idx"], nodes["num_threshold"], left, right, nodes["count"], values))
        offset = boosting._baseline_prediction.ravel()
        return cls.joined(parts, np.pad(offset, (classes - len(offset), 0)), votes=False)

    @classmethod
    def from_regressors(cls, boosters: Sequence[Any]) -> "Trees":
        """From a `GradientBoostingRegressor` per output."""
        parts = [
            (t.feature, t.threshold, t.children_left, t.children_right, t.n_node_samples, t.value[:, 0] * step)
            for booster, output in zip(boosters, np.eye(len(boosters)), strict=True)
            for t, step in ((stage[0].tree_, booster.learning_rate * output) for stage in booster.estimators_)
        ]
        return cls.joined(parts, np.array([booster.init_.constant_.item() for booster in boosters]), votes=False)

    @classmethod
    def joined(cls, parts: Sequence[tuple[np.ndarray, ...]], offset: np.ndarray, votes: bool) -> "Trees":
        sizes = [len(part[0]) for part in parts]
        roots = np.cumsum([0, *sizes[:-1]])
        feature, threshold, left, right, rows, values = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        left, right = (
            np.where(child >= 0, child + np.repeat(roots, sizes), -1).astype(np.int32) for child in (left, right)
        )
        # Rounding down keeps every float32 input on the side that it had.
        rounded = threshold.astype(np.float32)
        rounded = np.where(rounded > threshold, np.nextafter(rounded, np.float32(-np.inf)), rounded)
        return cls(
            roots,
            feature.astype(np.int32),
            rounded,
            left,
            right,
            rows.astype(np.float32),
            values,
            offset,
            np.array(votes),
        )


@njit(cache=True, nogil=True)
def _walk(
    inputs: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    sums = np.zeros((len(inputs), values.shape[1]))
    for root in roots:
        for row in range(len(inputs)):
            node = root
            while left[node] >= 0:
                node = left[node] if inputs[row, feature[node]] <= threshold[node] else right[node]
            for output in range(values.shape[1]):
                sums[row, output] += values[node, output]
    return sums
