"""An image network as ONNX operations, from pixels as they are read from disk."""

import logging
import warnings

import torch
from onnx import TensorProto

from eyefold.core.errors import EyefoldError
from eyefold.engine.export.graph import OPSET, Graph
from eyefold.engine.network_scorer import NetworkScorer
from eyefold.networks.image_network import ImageNetwork


class _FromPixels(torch.nn.Module):
    def __init__(self, network: ImageNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        network = self.network
        return network.backbone(network.preprocessing(network.preprocessing.resize(pixels)).contiguous())


def network_logits(graph: Graph, scorer: NetworkScorer, pixels: str, shape: tuple[int, ...]) -> str:
    """(scans, classes), from float pixels of this shape."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            # Traced on zeros, so that no patient's image can end up in the file.
            module, example = _FromPixels(scorer.network()).eval(), (torch.zeros(2, *shape),)
            program = torch.onnx.export(
                module, example, dynamic_shapes=({0: "scans"},), opset_version=OPSET, dynamo=True, verbose=False
            )
    except torch.onnx.OnnxExporterError as error:
        raise EyefoldError(
            f"torch cannot write this network as ONNX ({type(error).__name__}).\nUse format=torch."
        ) from error
    finally:
        logger.setLevel(level)
    assert program is not None
    return graph.op("Cast", graph.embed(program.model_proto, pixels), to=TensorProto.DOUBLE)


def cups(graph: Graph, masks: str, cup: str | None) -> str:
    """1 in the cup and 0 outside, from float masks of any two levels, with the reader's rule for polarity."""
    lowest, highest = (graph.op(kind, masks, [1, 2]) for kind in ("ReduceMin", "ReduceMax"))
    bright = graph.op("Greater", graph.op("Add", masks, masks), graph.op("Add", lowest, highest))
    if cup == "black":
        bright = graph.op("Xor", bright, graph.op("Greater", highest, lowest))
    elif cup != "white":
        ones = graph.op("Cast", bright, to=TensorProto.DOUBLE)
        edges = [
            graph.op("ReduceMean", graph.op("Gather", ones, [index], axis=axis), [1, 2])
            for axis, index in ((2, 0), (2, -1), (1, -1))
        ]
        bright = graph.op("Xor", bright, graph.op("Greater", graph.op("Sum", *edges), 1.5))
    return graph.op("Cast", bright, to=TensorProto.FLOAT)
