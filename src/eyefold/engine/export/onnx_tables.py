"""A table scorer as ONNX operations, in double precision so that no row changes sides in a tree."""

import numpy as np
from onnx import TensorProto

from eyefold.core.errors import EyefoldError
from eyefold.engine.export.graph import Graph
from eyefold.engine.table_scorer import TableScorer
from eyefold.estimators.encoding import Encoder, Term
from eyefold.estimators.predictors import VOTE_FLOOR, Layers, Trees


def column_inputs(graph: Graph, features: dict[str, bool]) -> None:
    for name, is_number in features.items():
        graph.input(name, TensorProto.DOUBLE if is_number else TensorProto.STRING, ["eyes"])


def term_inputs(graph: Graph, encoder: Encoder) -> str:
    """(eyes, terms), from the graph's inputs that are named after the columns."""
    return graph.op("Concat", *(graph.op("Unsqueeze", _term(graph, term), [1]) for term in encoder.terms), axis=1)


def table_logits(graph: Graph, scorer: TableScorer) -> str:
    inputs = term_inputs(graph, scorer.encoder)
    if isinstance(scorer.predictor, Layers):
        return _layers(graph, scorer.predictor, inputs)
    if isinstance(scorer.predictor, Trees):
        sums = tree_sums(graph, scorer.predictor, inputs)
        return graph.op("Log", graph.op("Add", sums, VOTE_FLOOR)) if scorer.predictor.votes else sums
    raise EyefoldError(
        f"{scorer.predictor.target} is not one of eyefold's own models, and cannot be exported.\n"
        "Score new eyes with `eyefold predict`."
    )


def _term(graph: Graph, term: Term) -> str:
    if term.value is None:
        raw = graph.op("Where", graph.op("IsNaN", term.column), term.fill, term.column)
    else:
        raw = graph.op("Cast", is_among(graph, term.column, [term.value]), to=TensorProto.DOUBLE)
    return graph.op("Div", graph.op("Sub", raw, term.mean), term.sd)


def is_among(graph: Graph, column: str, values: list[str]) -> str:
    """1 or 0, in any usual letter case."""
    spellings = sorted({each for value in values for each in (value, value.upper(), value.title(), value.capitalize())})
    return graph.op(
        "LabelEncoder",
        column,
        domain="ai.onnx.ml",
        keys_strings=spellings,
        values_int64s=[1] * len(spellings),
        default_int64=0,
    )


def _layers(graph: Graph, model: Layers, values: str) -> str:
    for index, (weights, biases) in enumerate(zip(model.weights, model.biases, strict=True)):
        values = graph.op("Max", values, 0.0) if index else values
        values = graph.op("Add", graph.op("MatMul", values, weights.astype(float)), biases.astype(float))
    if len(biases) < model.classes:
        return graph.op("MatMul", values, np.eye(model.classes)[1:])
    # log sigmoid(x) = min(x, 0) - log(1 + exp(-|x|))
    tail = graph.op("Log", graph.op("Add", graph.op("Exp", graph.op("Neg", graph.op("Abs", values))), 1.0))
    return graph.op("Sub", graph.op("Min", values, 0.0), tail)


def tree_sums(graph: Graph, model: Trees, inputs: str) -> str:
    """Every row walks every tree at once, a level per step; a leaf leads to itself."""
    inputs, leaf, own = graph.op("Cast", inputs, to=TensorProto.FLOAT), model.left < 0, np.arange(len(model.left))
    arrays = (
        np.where(leaf, 0, model.feature).astype(np.int64),
        model.threshold,
        np.where(leaf, own, model.left),
        np.where(leaf, own, model.right),
    )
    feature, threshold, left, right = (graph.op("Identity", array) for array in arrays)
    nodes = graph.op("Expand", model.roots[None], graph.op("Concat", graph.op("Shape", inputs, end=1), [1], axis=0))
    level = model.roots
    while len(level := level[~leaf[level]]):
        values = graph.op("GatherElements", inputs, graph.op("Gather", feature, nodes), axis=1)
        goes_left = graph.op("LessOrEqual", values, graph.op("Gather", threshold, nodes))
        nodes = graph.op("Where", goes_left, graph.op("Gather", left, nodes), graph.op("Gather", right, nodes))
        level = np.union1d(model.left[level], model.right[level])
    return graph.op(
        "Add", graph.op("ReduceSum", graph.op("Gather", model.values, nodes), [1], keepdims=0), model.offset
    )
