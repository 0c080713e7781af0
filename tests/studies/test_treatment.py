import runpy

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu, wilcoxon
from support import ROOT, exported, metric, real_data

import eyefold
from eyefold import EyefoldError
from eyefold.studies.treatment.synthetic import FEATURES, synthetic_trial

STUDY, NEW = "experiment=angle_closure", "checkpoints/synthetic_data/treatment/new_eyes.csv"
KEYS = {"path": "trial.csv", "arm": "treatment", "before": "IOP_pre", "targets": ["IOP_post"], "features": FEATURES}
pytestmark = pytest.mark.usefixtures("no_figures")


def train(table, *overrides, out="run", **keys):
    table.to_csv("trial.csv", index=False)
    return eyefold.train(STUDY, "cv.folds=2", *overrides, data=KEYS | keys, out=out)


def test_every_command_works_on_the_generated_trial():
    run, trial, new = eyefold.train(STUDY, out="run"), synthetic_trial(0).dropna(), synthetic_trial(1)
    assert pd.read_csv(run.folder / "tables/dropouts.csv")["Dropouts"].tolist() == [2, 2]
    table, (lens, laser) = (
        pd.read_csv(run.folder / "tables/before_after.csv"),
        (own for _, own in trial.groupby("treatment")),
    )
    assert table["p"][1] == pytest.approx(mannwhitneyu(lens["IOP_post"], laser["IOP_post"]).pvalue)
    assert table["LPI"][5] == f"p = {wilcoxon((laser['ACD_pre'] - laser['ACD_post']).round(9)).pvalue:.3f}"
    found = run.predict(NEW)
    called = found["recommendation"] != "none"
    assert (
        called.mean() > 0.3 and ((found["recommendation"] == "LE") == (new["true_advantage"] > 0))[called].mean() > 0.95
    )
    assert (found["short_indicator"][called].abs() > run.model().grey_zone).all()
    formulas = pd.read_csv(run.folder / "tables/indicators.csv", index_col="term")
    terms = new.assign(**{"(constant)": 1, "Sex = f": new["Sex"] == "F", "Sex = m": new["Sex"] == "M"})
    terms = terms.assign(**{f"Cataract = {value}": new["Cataract"] == value for value in ("no", "yes")})
    for name in ("short", "full"):
        np.testing.assert_allclose(terms[formulas.index].astype(float) @ formulas[name], found[f"{name}_indicator"])
    bundle = exported(run, new)
    assert (
        np.array(["none", "LE", "LPI"])[bundle["recommendation"].astype(int)].tolist()
        == found["recommendation"].tolist()
    )
    assert metric(run.evaluate(NEW, out="external"), "rmse", split="external")["value"] < 1.1
    assert run.explain(NEW, out="explained").exists()
    paper = eyefold.train("experiment=paper_angle_closure", out="paper")
    assert [each.size for each in paper.model().models] == [(37, 2)] * 2
    assert len(eyefold.compare(runs=[run, paper], out="compared")) == 1


def test_a_patient_unlike_those_studied_gets_no_recommendation():
    run, new = train(synthetic_trial(0)), synthetic_trial(1).drop(columns=["treatment", "IOP_post"])
    new.to_csv("new.csv", index=False)
    clear = new[run.predict("new.csv")["recommendation"] != "none"].head(4).reset_index(drop=True)
    choroid = [name for name in FEATURES if name.startswith("Choroid")]
    clear.loc[0, "Age"], clear.loc[1, "Sex"], clear.loc[2, run.model().short_columns[0]] = 5, "other", np.nan
    clear.loc[3, choroid] = np.resize([210, 430], 13)  # each value is usual, but not together
    clear.to_csv("new.csv", index=False)
    found = run.predict("new.csv")
    assert set(found["recommendation"]) == {"none"} and set(found["reason"]) == {"unlike the patients studied"}
    assert set(exported(run, clear)["reason"]) == {3}


def test_the_direction_decides_and_a_doubtful_one_is_asked_for():
    trial = synthetic_trial(0, average=3, crossover=0)
    for better, arm in (("lower", "LE"), ("higher", "LPI")):
        assert set(train(trial, out=better, before=None, better=better).predict("trial.csv")["recommendation"]) - {
            "none"
        } == {arm}
    with pytest.raises(EyefoldError, match=r"data\.better"):
        train(trial, before=None)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"features": []}, "List the features"),
        ({"features": ["ACD*"]}, "ACD_post.* after treatment"),
        ({"arm": "Age"}, "compares two arms"),
        ({"arm": None}, "data.arm"),
        ({"targets": ["*_post"]}, "one outcome"),
        ({"where": ["Age>72"]}, "patient"),
    ],
)
def test_bad_input_names_its_cure(keys, message):
    with pytest.raises(EyefoldError, match=message):
        train(synthetic_trial(0), **keys)


def test_trials_without_an_effect_recommend_nothing_and_a_crossover_is_found():
    script = runpy.run_path(str(ROOT / "scripts/simulate_trials.py"))

    def shares(make, crossover, trials):
        cells = script["simulate"](script["DEFAULT"], script[make], 0, crossover, trials).replace("–", "nan").split("|")
        return [float(cell.strip(" %")) for cell in cells]

    assert shares("correlated", 0, 40)[0] <= 7.5
    for make in ("correlated", "independent"):
        recommending, called, right, covered = shares(make, 2, 6)
        assert recommending == 100 and called > 30 and right > 95 and covered > 88


def test_nobody_is_recommended_the_drug_that_did_not_help():
    path = real_data("tables/armd_trial.csv")
    keys = {"path": path, "arm": "treat", "targets": ["visual52"], "features": ["lesion", "line0", "visual0"]}
    run = eyefold.train(STUDY, data=keys, out="run")
    assert "2" not in {*run.predict(path)["recommendation"], *run.predictions["recommendation"]}
    assert pd.read_csv(run.folder / "tables/dropouts.csv")["Dropouts"].tolist() == [14, 31]
