"""A whole classifier as one ONNX file: scorers, pooling per eye, calibration and the ensemble."""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto

from eyefold.engine.classifier import Classifier
from eyefold.engine.export.graph import Graph
from eyefold.engine.export.inputs import image_input
from eyefold.engine.export.onnx_tables import column_inputs, table_logits
from eyefold.engine.table_scorer import TableScorer
from eyefold.readers.cohorts import ModelInput


def write_onnx(model: Classifier, expects: ModelInput, cup: str | None, folder: Path) -> dict[str, Any]:
    graph, classes = Graph(), len(model.classes)
    if expects.canvas:
        from eyefold.engine.export.onnx_networks import cups, network_logits

        name, shape = image_input(expects.canvas)
        pixels = graph.op("Cast", graph.input(name, TensorProto.UINT8, ["scans", *shape]), to=TensorProto.FLOAT)
        pixels = cups(graph, pixels, cup) if expects.canvas.kind == "mask" else pixels
        graph.input("eye_index", TensorProto.INT64, ["scans"])
    column_inputs(graph, expects.features)
    risks = []
    for member in model.members:
        calibration = member.calibrations["eye"]
        total: Any = np.array(calibration.offsets)
        scorer: Any
        for scorer, slope in zip(member.scorers, calibration.slopes, strict=True):
            is_table = isinstance(scorer, TableScorer)
            logits = (
                table_logits(graph, scorer)
                if is_table
                else _mean_by_eye(graph, network_logits(graph, scorer, pixels, shape), classes)
            )
            total = graph.op("Add", total, graph.op("Mul", logits, slope))
        risks.append(graph.op("Softmax", total, axis=1))
    graph.save(
        folder / "model.onnx",
        graph.op("Div", graph.op("Sum", *risks), float(len(risks))),
        "probabilities",
        ["eyes", classes],
    )
    return {}


def _mean_by_eye(graph: Graph, logits: str, classes: int) -> str:
    index = graph.op("Expand", graph.op("Unsqueeze", "eye_index", [1]), [1, classes])
    shape = graph.op("Concat", graph.op("Add", graph.op("ReduceMax", "eye_index"), 1), [classes], axis=0)
    zeros, ones = graph.op("Expand", 0.0, shape), graph.op("Expand", 1.0, graph.op("Shape", index))
    sums, counts = (graph.op("ScatterElements", zeros, index, values, reduction="add") for values in (logits, ones))
    return graph.op("Div", sums, counts)
