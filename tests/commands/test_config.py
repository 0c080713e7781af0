import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, cli

import eyefold
from eyefold import EyefoldError
from eyefold.commands.config import CONF, leaves, resolve
from eyefold.commands.preparation import RunSettings
from eyefold.commands.request import Request
from eyefold.core.validation import validated
from eyefold.studies import study_type

PRESETS = [f"{path.parent.name}={path.stem}" for path in sorted(CONF.glob("*/*.yaml"))]


def config(*arguments, command="train"):
    return resolve(Request.parse(command, arguments))


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_is_valid(preset):
    own = ["model=sklearn", "model.target=a.B", "search.space.model.options.k={low:1,high:5}"]
    more = {"model=sklearn": own[1:2], "search=sklearn": own, "search=network": []}.get(
        preset, [preset.replace("search", "model")] * preset.startswith("search")
    )
    composed = config(preset, *more)
    assert validated(RunSettings, composed).cv.folds == 5
    study = study_type(composed["study"])(composed)
    assert study.plan.main.epochs >= 20 if composed["study"] == "diagnosis" else study.settings.kind in study.models


@pytest.mark.parametrize(
    ("name", "optimizer", "lr"), [("cnn5", "rmsprop", 1e-4), ("resnet18", "sgd", 1e-4), ("vgg16", "sgd", 1e-5)]
)
def test_paper_presets_follow_the_paper(name, optimizer, lr):
    composed = dict(leaves(config(f"experiment=paper_{name}")))
    expected = {
        "model.optimizer": optimizer,
        "model.lr": lr,
        "model.size": 224,
        "data.batch_size": 12,
        "trainer.max_epochs": 20,
        "calibrate": False,
    }
    assert {key: composed[key] for key in expected} == expected


@pytest.mark.parametrize("path", ["my data/José (2)", "a,b", "2024_01", "${x}", "C:\\eyes\\a=b", "'quoted'"])
def test_paths_are_taken_as_given(path):
    assert config(f"data.path={path}", f"out={path}")["data"]["path"] == path


def test_column_names_and_criteria_bypass_the_grammar():
    data = config(
        "data.features=[BMO.*, Cup area,'a,b']", "data.where=Age>=40", "data.positive=01", "data.missing=[n/m]"
    )["data"]
    assert (data["features"], data["where"], data["positive"], data["missing"]) == (
        ["BMO.*", "Cup area", "a,b"],
        ["Age>=40"],
        "01",
        ["n/m"],
    )


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("data.pth=x", "Did you mean data.path"),
        ("epochs=3", "Did you mean trainer.max_epochs"),
        ("modle=cnn5", "Did you mean model"),
        ("+trainer.strategy=ddp", "There is no key"),
        ("model=resnet19", "Did you mean resnet18"),
        ("seed=0,1", "Add -m"),
        ("cv.folds=1", "cv.folds=1 is not allowed"),
        ("model.lr=fast", "model.lr=fast is not allowed"),
        ("threshold=2", "specificity:0.95"),
        ("model=sklearn", "model.target is not set"),
        ("search=logistic", "has no setting model.C"),
        ("seed=1", "data.path is not set"),
    ],
)
def test_a_bad_key_or_value_is_named(argument, message):
    with pytest.raises(EyefoldError, match=message):
        eyefold.train(argument)
    assert not list(Path().iterdir())


def test_the_command_line_shows_an_error_without_a_traceback():
    result = cli("train", "data.path=nowhere")
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 2)
    assert "nowhere (data.path) does not exist" in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [["--help"], ["train", "--help"], ["train", "data.pth=x"], ["train", "cv.folds=0"], ["train", "model.lr=-1"]],
)
def test_help_and_bad_configs_never_wait_for_torch(arguments):
    code = (
        "import sys, eyefold.cli\n"
        f"try: eyefold.cli.run({arguments})\nexcept eyefold.EyefoldError: pass\nsys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False, capture_output=True).returncode == 0


def test_every_key_is_documented():
    page = (ROOT / "docs" / "configuration.md").read_text("utf-8")
    presets = [
        ("model=sklearn", "model.target=a.B"),
        ("logger=wandb",),
        *((f"model={name}",) for name in ("logistic", "mlp", "random_forest", "boosting")),
        *((f"model={name}",) for name in ("mixture", "tsne_map", "ridge_boosting", "pcr")),
    ]
    configs = [config(*each) for each in presets] + [
        config(command=name) for name in ("predict", "evaluate", "explain", "export", "compare", "describe")
    ]
    keys = {key for each in configs for key, _ in leaves(each | {"table_model": None})} - {
        "request",
        "model.kind",
        "logger.kind",
        "cv.by",
    }
    assert not [key for key in sorted(keys) if f"`{key}`" not in page]
