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
from eyefold.engine.arm_choice import ArmChoice
from eyefold.engine.classifier import Classifier
from eyefold.engine.export.calculator import calculator_page
from eyefold.engine.export.inputs import generated_eyes, image_input
from eyefold.engine.table_model import TableModel
from eyefold.engine.table_scorer import TableScorer
from eyefold.readers.cohorts import ModelInput
from eyefold.runs.files import write_json, write_text

BUNDLE_VERSION = 1
TOLERANCE = 1e-4
WRITERS = {
    "onnx": "eyefold.engine.export.onnx_model:write_onnx",
    "torch": "eyefold.engine.export.torch_weights:write_torch",
}
RESERVED_NAMES = {"masks", "images", "eye_index", "probabilities", "outputs"}


def write_bundle(
    model: Classifier | TableModel,
    expects: ModelInput,
    cup: str | None,
    summary: dict[str, Any],
    kind: str,
    folder: Path,
) -> float:
    """Returns the largest difference from `predict` on generated eyes."""
    if kind not in WRITERS:
        raise EyefoldError(f"format={kind} is not allowed.\n{suggestion(str(kind), WRITERS)}")
    if kind == "onnx" and not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise EyefoldError('format=onnx needs the extra "onnx".\nInstall it with: pip install ".[onnx]"')
    if clash := RESERVED_NAMES & set(expects.features):
        raise EyefoldError(f'A bundle uses the name "{clash.pop()}" itself.\nRename that column and train again.')
    image = {"input": image_input(expects.canvas)[0], **asdict(expects.canvas)} if expects.canvas else None
    columns = {name: "number" if is_number else "text" for name, is_number in expects.features.items()}
    facts: dict[str, Any] = {"bundle_version": BUNDLE_VERSION, "image": image, "columns": columns}
    if isinstance(model, Classifier):
        encoder = next((each.encoder for each in model.members[0].scorers if isinstance(each, TableScorer)), None)
        cohort, inputs = generated_eyes(encoder, expects, cup)
        output, expected = "probabilities", model.predict(cohort)["eye"].filter(regex="^probability_")
        facts |= {"classes": model.classes, "threshold": model.threshold()}
        facts |= pkgutil.resolve_name(WRITERS[kind])(model, expects, cup, folder)
    else:
        if kind != "onnx":
            raise EyefoldError("This model is not a network, so it has no torch weights.\nUse format=onnx.")
        from eyefold.engine.export.onnx_outputs import write_outputs

        cohort, inputs = generated_eyes(model.encoder, expects, cup)
        output, expected = "outputs", model.outputs(cohort)
        facts |= {"outputs": list(expected.columns), "codes": model.codes()}
        write_outputs(model, expects, expected.shape[1], folder)
    if isinstance(model, ArmChoice):
        write_text(folder / "calculator.html", calculator_page(model, summary))
    write_json(folder / "model.json", facts)
    templates = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (files(__package__) / name).read_text("utf-8")),
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["text"] = lambda value: re.sub(r"([\\`*\[\]<>|&])", r"\\\1", str(value))
    # The example is given no text of the user's: it reads names from model.json.
    example = templates.get_template("example.py.jinja")
    write_text(folder / "example.py", example.render(kind=kind, image=bool(image), table=bool(columns), output=output))
    difference = float(np.abs(runpy.run_path(str(folder / "example.py"))[output](inputs) - expected.to_numpy()).max())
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
