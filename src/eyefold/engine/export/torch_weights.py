"""A classifier as state dicts for plain PyTorch or timm, and the numbers that go around them."""

from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from typing import Any

from eyefold.core.errors import EyefoldError
from eyefold.engine.classifier import Classifier
from eyefold.engine.table_scorer import TableScorer
from eyefold.estimators.predictors import Layers
from eyefold.readers.cohorts import ModelInput
from eyefold.runs.files import write_bytes
from eyefold.runs.models import write_arrays


def write_torch(model: Classifier, expects: ModelInput, cup: str | None, folder: Path) -> dict[str, Any]:
    members = []
    for number, member in enumerate(model.members, 1):
        calibration, scorers = member.calibrations["eye"], []
        for scorer, slope in zip(member.scorers, calibration.slopes, strict=True):
            name = f"{'table' if isinstance(scorer, TableScorer) else 'network'}{number}.safetensors"
            scorers.append({"weights": name, "slope": slope, **_write_scorer(scorer, folder / name)})
        members.append({"scorers": scorers, "offsets": calibration.offsets})
    return {"cup": cup, "members": members}


def _write_scorer(scorer: Any, path: Path) -> dict[str, Any]:
    if not isinstance(scorer, TableScorer):
        write_bytes(path, scorer.weights.read_bytes())
        if not (scorer.architecture.from_timm or scorer.architecture.target):
            source = files("eyefold.networks") / f"{scorer.architecture.name}.py"  # it needs only torch
            write_bytes(path.with_name("network.py"), source.read_bytes())
        return {"architecture": asdict(scorer.architecture)}
    if not isinstance(layers := scorer.predictor, Layers):
        raise EyefoldError("This model is not a network, so it has no torch weights.\nUse format=onnx.")
    # Named as in nn.Sequential(Linear, ReLU, Linear, …).
    arrays = {f"{2 * index}.weight": weights.T for index, weights in enumerate(layers.weights)}
    write_arrays(path, arrays | {f"{2 * index}.bias": biases for index, biases in enumerate(layers.biases)})
    return {"terms": [asdict(term) for term in scorer.encoder.terms]}
