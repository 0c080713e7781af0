"""Table models that are not classifiers, as ONNX: one array with the columns of their `outputs`."""

from functools import singledispatch
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto

from eyefold.core.errors import EyefoldError
from eyefold.engine.arm_choice import ArmChoice
from eyefold.engine.clusters import Clusters
from eyefold.engine.export.graph import Graph
from eyefold.engine.export.onnx_tables import column_inputs, is_among, term_inputs, tree_sums
from eyefold.engine.regressor import Regressor
from eyefold.engine.table_model import TableModel
from eyefold.estimators.mixture.em import Gaussians
from eyefold.estimators.simca import Subspace
from eyefold.readers.cohorts import ModelInput
from eyefold.stats.curves import Z95


def write_outputs(model: TableModel, expects: ModelInput, count: int, folder: Path) -> None:
    graph = Graph()
    column_inputs(graph, expects.features)
    joined = graph.op("Concat", *_blocks(model, graph, term_inputs(graph, model.encoder)), axis=1)
    graph.save(folder / "model.onnx", joined, "outputs", ["eyes", count], TensorProto.DOUBLE)


@singledispatch
def _blocks(model: TableModel, graph: Graph, inputs: str) -> list[str]:
    """(eyes, some outputs) arrays, in the order of `model.outputs`."""
    raise EyefoldError(
        "This model places new eyes among its training eyes, so an export would give their data away.\n"
        "Score new eyes with `eyefold predict`."
    )


def _linear(graph: Graph, inputs: str, slopes: np.ndarray, constant: Any) -> str:
    return graph.op("Add", graph.op("MatMul", inputs, slopes.reshape(len(slopes), -1)), np.asarray(constant, float))


def _squares(graph: Graph, inputs: str, centre: np.ndarray, matrix: np.ndarray) -> str:
    """|(x − centre) matrix|²"""
    return graph.op("ReduceSumSquare", _linear(graph, inputs, matrix, -centre @ matrix), [1])


def _number(graph: Graph, values: str) -> str:
    return graph.op("Cast", values, to=TensorProto.DOUBLE)


@_blocks.register
def _(model: Regressor, graph: Graph, inputs: str) -> list[str]:
    values = _linear(graph, inputs, model.weights, model.offsets)
    values = graph.op("Add", values, tree_sums(graph, model.trees, inputs)) if model.trees else values
    return [values, graph.op("Sub", values, model.half_widths), graph.op("Add", values, model.half_widths)]


@_blocks.register
def _(model: Clusters, graph: Graph, inputs: str) -> list[str]:
    rule = model.rule
    assert isinstance(rule, Gaussians)
    roots = np.linalg.cholesky(np.linalg.inv(rule.covariances))
    squares = graph.op(
        "Concat", *(_squares(graph, inputs, *each) for each in zip(rule.means, roots, strict=True)), axis=1
    )
    logs = graph.op("Sub", np.log(rule.weights) + np.linalg.slogdet(roots)[1], graph.op("Mul", squares, 0.5))
    cluster = graph.op("Add", _number(graph, graph.op("ArgMax", logs, axis=1)), 1.0)
    return [cluster, graph.op("Sub", 1.0, graph.op("ReduceMax", graph.op("Softmax", logs, axis=1), [1]))]


@_blocks.register
def _(model: ArmChoice, graph: Graph, inputs: str) -> list[str]:
    op, identity = graph.op, np.eye(len(model.short_slopes))

    def score_distance(subspace: Subspace, chosen: np.ndarray) -> str:
        return _squares(graph, inputs, chosen @ subspace.mean, chosen @ subspace.axes / np.sqrt(subspace.variances))

    first, second = (_linear(graph, inputs, each.slopes, each.intercept) for each in model.models)
    variances = [
        op(
            "Mul",
            op(
                "Add",
                op("Div", score_distance(each.subspace, identity[:, each.columns]), each.rows - 1.0),
                1 + 1 / each.rows,
            ),
            each.rmsep**2,
        )
        for each in model.models
    ]
    difference, margin = op("Sub", first, second), op("Mul", op("Sqrt", op("Add", *variances)), Z95)
    full, short = (
        op("Mul", difference, float(model.sign)),
        _linear(graph, inputs, model.short_slopes, model.short_intercept),
    )
    studied = model.studied.subspace
    distances = (
        score_distance(studied, identity),
        _squares(graph, inputs, studied.mean, identity - studied.axes @ studied.axes.T),
    )
    total = op("MatMul", op("Concat", *distances, axis=1), (model.studied.freedoms / model.studied.scales)[:, None])
    unlike = op("Greater", total, model.studied.outlier_limit)
    for name in model.encoder.columns:
        needed = name in model.short_columns
        if name in model.encoder.levels:
            odd = op("Equal", is_among(graph, name, model.encoder.levels[name] + [""] * (not needed)), 0)
        else:
            low, high = model.encoder.limits(name)
            odd = op("Or", op("Less", name, low), op("Greater", name, high))
            odd = op("Or", odd, op("IsNaN", name)) if needed else odd
        unlike = op("Or", unlike, op("Unsqueeze", odd, [1]))
    first_better = op("Greater", short, 0.0)
    grey = op(
        "Or", op("LessOrEqual", op("Abs", short), model.grey_zone), op("LessOrEqual", op("Mul", short, full), 0.0)
    )
    barred = op("Where", first_better, *(0.0 if each else 2.0 for each in model.allowed))
    reason = op("Max", op("Mul", _number(graph, unlike), 3.0), barred, _number(graph, grey))
    arm = op("Where", op("Greater", reason, 0.0), 0.0, op("Where", first_better, 1.0, 2.0))
    return [
        first,
        second,
        difference,
        op("Sub", difference, margin),
        op("Add", difference, margin),
        full,
        short,
        arm,
        reason,
    ]
