import re

import numpy as np
import pandas as pd
import pytest
from support import metric, real_data

import eyefold
from eyefold import EyefoldError
from eyefold.stats.agreement import adjusted_rand
from eyefold.studies.staging.esi import VERDICTS
from eyefold.studies.staging.synthetic import synthetic_corneas

QUICK = ("experiment=keratoconus", "cv.folds=3", "model.iterations=500", "model.permutations=20")


@pytest.fixture(scope="module")
def corneas():
    return synthetic_corneas(0, 900, 60)


@pytest.fixture(scope="module")
def run(corneas, tmp_path_factory):
    folder = tmp_path_factory.mktemp("corneas")
    corneas.to_csv(folder / "corneas.csv", index=False)
    return eyefold.train(*QUICK, data=folder / "corneas.csv", out=folder / "run")


def test_known_stages_are_found_in_order_from_first_visits_without_the_esi(run, corneas):
    eyes = pd.read_csv(run.folder / "tables/eyes.csv").merge(corneas, on=["patient", "eye", "visit"])
    assert len(eyes) == 900 and set(eyes["visit"]) == {1}
    assert adjusted_rand(eyes["cluster"], eyes["true_stage"]) > 0.97
    assert eyes.groupby("true_stage")["cluster"].median()[["III", "IV"]].tolist() == [3, 4]
    assert not any("ESI" in name for name in run.expects.features)
    counts = pd.read_csv(run.folder / "tables/cluster_counts.csv")
    assert counts["ESI 30 and over"].sum() == (eyes.filter(like="ESI").max(axis=1) >= 30).sum()
    assert metric(run.metrics, "stability", split="training")["value"] > 0.9
    assert {"paths", "scree", "evolution", "map", "radius"} <= {path.stem for path in run.folder.glob("figures/*")}


def test_new_eyes_land_in_their_stage_and_strange_ones_in_none(run, no_figures):
    new = synthetic_corneas(1, 300, 60)
    values = new.filter(like="parameter")
    new.loc[:4, values.columns] += 6 * values.std().to_numpy() * np.random.default_rng(0).choice([-1, 1], (5, 60))
    new.to_csv("new.csv", index=False)
    found = run.predict("new.csv", out="placed.csv")
    assert set(found["prediction"][:5]) == {"unlike any cluster"}
    assert adjusted_rand(found["cluster"][5:], new["true_stage"][5:]) > 0.95
    assert found.equals(run.predict("new.csv", out="placed.csv"))
    assert metric(run.evaluate("new.csv", out="external"), "specificity", split="external")["value"] > 0.95
    assert "paths.svg" in run.explain("new.csv", out="explained").read_text()
    with pytest.raises(EyefoldError, match="would give their data away"):
        run.export(out="bundle")


@pytest.mark.parametrize("radius", ["null", "2.2"])
def test_one_gaussian_has_no_structure(radius, no_figures, capsys):
    random = np.random.default_rng(0)
    cloud = random.normal(size=(500, 3)) @ random.normal(size=(3, 12)) + random.normal(size=(500, 12))
    pd.DataFrame(cloud).add_prefix("x").to_csv("cloud.csv", index=False)
    run = eyefold.train(*QUICK, f"model.radius={radius}", data="cloud.csv", out="run")
    assert run.record["summary"]["headline"].startswith("No cluster structure")
    capsys.readouterr()
    run.predict("cloud.csv")
    assert "No cluster structure" in capsys.readouterr().out


def test_the_casias_own_verdicts_are_no_features():
    names = real_data("tables/casia_column_names.txt").read_text().split()
    dropped = {name.split(".")[0] for name in names if re.search(VERDICTS, name)}
    assert dropped == {"ESI", "Score", "KPI", "KCI", "Result"}
