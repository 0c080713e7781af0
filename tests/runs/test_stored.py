"""Runs and exports that released versions stored, from synthetic data. scripts/store_fixtures.py adds more."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT

import eyefold

FIXTURES = sorted((ROOT / "tests" / "stored").glob("*/*.zip"))


@pytest.mark.parametrize("archive", FIXTURES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_stored_run_opens_whole_and_predicts_as_it_did(archive, no_figures):
    shutil.unpack_archive(archive)
    run, expected = eyefold.open_run("run"), pd.read_csv("expected.csv")
    run.predict({key: run.record["data"][key] for key in ("path", "table")}, out="found.csv")
    pd.testing.assert_frame_equal(pd.read_csv("found.csv")[expected.columns], expected, atol=1e-4)
    assert len(run.predictions) and len(run.metrics) and len(run.evaluate(out="reserved"))
    assert run.explain(out="explained").exists()
    if Path("bundle").exists():
        first = expected.iloc[0]
        scans = sorted(Path("data/masks").glob(f"*/{first['patient']}/{first['eye']}/*"))
        command = [
            sys.executable,
            "bundle/example.py",
            *(scans if run.expects.canvas else [run.record["data"]["path"]]),
        ]
        printed = json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[0])
        numbers = {f"probability_{name}": value for name, value in printed.get("probabilities", {}).items()}
        numbers = numbers or {name: value for name, value in printed.items() if isinstance(first.get(name), float)}
        assert numbers and numbers == pytest.approx(first[list(numbers)].to_dict(), abs=1e-4)
