"""Write an export bundle, and refuse to publish one that does not agree with `predict`."""

import pkgutil
import re
import runpy
from dataclasses import asdict
from importlib.metadata import version
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from eyefold.core.errors import EyefoldError, suggestion
from eyefold.engine.classifier import Classifier
from eyefold.engine.export.inputs import generated_eyes, image_input
from eyefold.readers.cohorts import ModelInput
from eyefold.runs.files import write_json, write_text

BUNDLE_VERSION = 1
TOLERANCE = 1e-4
WRITERS = {
    "onnx": "eyefold.engine.export.onnx_model:write_onnx",
    "torch": "eyefold.engine.export.torch_weights:write_torch",
}
RESERVED_NAMES = {"masks", "images", "eye_index", "probabilities"}


def write_bundle(
    model: Classifier, expects: ModelInput, cup: str | None, summary: dict[str, Any], kind: str, folder: Path
) -> float:
    """Returns the largest difference from `predict` on generated eyes."""
    if kind not in WRITERS:
        raise EyefoldError(f"format={kind} is not allowed.\n{suggestion(str(kind), WRITERS)}")
    if kind == "onnx" and not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise EyefoldError('format=onnx needs the extra "onnx".\nInstall it with: pip install ".[onnx]"')
    if clash := RESERVED_NAMES & set(expects.features):
        raise EyefoldError(f'A bundle uses the name "{clash.pop()}" itself.\nRename that column and train again.')
    image = {"input": image_input(expects.canvas)[0], **asdict(expects.canvas)} if expects.canvas else None
    facts = {"bundle_version": BUNDLE_VERSION, "classes": model.classes, "threshold": model.threshold(), "image": image}
    facts["columns"] = {name: "number" if is_number else "text" for name, is_number in expects.features.items()}
    write_json(folder / "model.json", facts | pkgutil.resolve_name(WRITERS[kind])(model, expects, cup, folder))
    templates = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (files(__package__) / name).read_text("utf-8")),
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["text"] = lambda value: re.sub(r"([\\`*\[\]<>|&])", r"\\\1", str(value))
    # The example is given no text of the user's: it reads names from model.json.
    write_text(
        folder / "example.py",
        templates.get_template("example.py.jinja").render(kind=kind, image=bool(image), table=bool(expects.features)),
    )
    cohort, inputs = generated_eyes(model, expects, cup)
    expected = model.predict(cohort)["eye"].filter(regex="^probability_").to_numpy()
    difference = float(np.abs(runpy.run_path(str(folder / "example.py"))["probabilities"](inputs) - expected).max())
    if not difference <= TOLERANCE:
        raise EyefoldError(
            f"The exported model differs from `predict` by {difference:.2g}, so nothing was written.\n"
            "Try the other format, and report this."
        )
    card = templates.get_template("model_card.md.jinja").render(
        facts, summary=summary, kind=kind, difference=difference, version=version("eyefold")
    )
    write_text(folder / "MODEL_CARD.md", card)
    return difference
