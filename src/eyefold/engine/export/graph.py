"""A small builder for ONNX graphs."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET, ML_OPSET, IR_VERSION = 18, 3, 9
# Protobuf cannot hold more than 2 GB; larger weights go in a file beside the model.
LARGEST_INLINE_BYTES = 1.8e9
# Inner names cannot be a column's, since a column's name never starts with a space.
INNER = " "


class Graph:
    def __init__(self) -> None:
        self.model = helper.make_model(
            helper.make_graph([], "eyefold", [], []),
            opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid("ai.onnx.ml", ML_OPSET)],
            ir_version=IR_VERSION,
            producer_name="eyefold",
        )
        self.graph, self.count, self.weight_bytes = self.model.graph, 0, 0

    def input(self, name: str, kind: int, shape: list[int | str]) -> str:
        if all(each.name != name for each in self.graph.input):
            self.graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return its output's name. An input that is not a name becomes a constant."""
        names = [each if isinstance(each, str) else self._constant(np.asarray(each)) for each in inputs]
        self.graph.node.append(helper.make_node(kind, names, [output := self._name()], **attributes))
        return output

    def embed(self, other: onnx.ModelProto, source: str) -> str:
        """Copy in a model of one input and one output, leaving behind its notes, which hold source paths."""
        prefix = self._name() + "/"

        def renamed(name: str) -> str:
            return source if name == other.graph.input[0].name else name and prefix + name

        for node in other.graph.node:
            copy = self.graph.node.add(
                op_type=node.op_type,
                domain=node.domain,
                input=map(renamed, node.input),
                output=map(renamed, node.output),
            )
            copy.attribute.extend(node.attribute)
        for tensor in other.graph.initializer:
            self._constant(numpy_helper.to_array(tensor), renamed(tensor.name))
        return renamed(other.graph.output[0].name)

    def save(
        self, path: Path, source: str, name: str, shape: list[int | str], kind: int = onnx.TensorProto.FLOAT
    ) -> None:
        self.graph.node.append(helper.make_node("Cast", [source], [name], to=kind))
        self.graph.output.append(helper.make_tensor_value_info(name, kind, shape))
        onnx.save(
            self.model,
            path,
            save_as_external_data=self.weight_bytes > LARGEST_INLINE_BYTES,
            location=f"{path.name}.data",
        )
        if (weights := path.with_name(f"{path.name}.data")).exists():
            weights.chmod(path.stat().st_mode)  # onnx makes it readable by its owner only

    def _name(self) -> str:
        self.count += 1
        return f"{INNER}{self.count}"

    def _constant(self, array: np.ndarray, name: str | None = None) -> str:
        self.graph.initializer.append(numpy_helper.from_array(array, name := name or self._name()))
        self.weight_bytes += array.nbytes
        return name
