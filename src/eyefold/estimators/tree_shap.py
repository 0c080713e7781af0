"""TreeSHAP for trees that are stored as arrays."""

import warnings

import numpy as np

from eyefold.estimators.predictors import Trees


def tree_shap(model: Trees, inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(rows, inputs) for the sum of the trees' outputs with these weights."""
    with warnings.catch_warnings(action="ignore"):
        import shap

    if not (trees := [tree for tree in _tree_dicts(model, model.values @ weights) if tree["values"].any()]):
        return np.zeros(inputs.shape)
    explainer = shap.TreeExplainer({"trees": trees, "input_dtype": np.float32})
    return explainer.shap_values(inputs.astype(np.float32), check_additivity=False)


def _tree_dicts(model: Trees, values: np.ndarray) -> list[dict[str, np.ndarray]]:
    trees = []
    for start, end in zip(model.roots, [*model.roots[1:], len(values)], strict=True):
        left, right = (
            np.where(child[start:end] >= 0, child[start:end] - start, -1) for child in (model.left, model.right)
        )
        children = {"children_left": left, "children_right": right, "children_default": left}
        nodes = {
            "features": model.feature,
            "thresholds": model.threshold.astype(float),
            "values": values[:, None],
            "node_sample_weight": model.rows.astype(float),
        }
        trees.append(children | {name: array[start:end].copy() for name, array in nodes.items()})
    return trees
