import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import clinic_table, metric, read, real_data, risks

import eyefold
from eyefold import EyefoldError

pytestmark = pytest.mark.usefixtures("no_figures")


def test_the_default_for_a_table_is_calibrated_logistic_regression_with_baselines(table_run):
    metrics = table_run.metrics
    assert list(table_run.predictions["method"].unique()) == ["model", "best_feature", "age"]
    assert metric(metrics, "auc")["value"] > 0.75 > 0.65 > metric(metrics, "auc", "age")["value"]
    assert metric(metrics, "calibration_slope")["low"] < 1 < metric(metrics, "calibration_slope")["high"]
    assert {"sex=F", "sex=M", "prevalence=0.03", "fold_sd"} <= set(metrics["split"])


def test_odds_ratios_are_in_the_columns_own_units():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"patient": range(4000), "rnfl": random.normal(90, 15, 4000), "sex": random.choice(["F", "F", "M"], 4000)}
    )
    table["label"] = (
        random.logistic(size=4000) < np.log(0.5) * (table["rnfl"] - 90) / 10 + np.log(3) * (table["sex"] == "M")
    ).astype(int)
    table.to_csv("t.csv", index=False)
    ratios = pd.read_csv(eyefold.train(data="t.csv").folder / "tables/odds_ratios.csv")
    assert ratios[["feature", "per"]].to_numpy().tolist() == [["rnfl", "10"], ["sex = m", "against f"]]
    assert ((ratios["low"] < [0.5, 3]) & (ratios["high"] > [0.5, 3]) & (ratios["high"] / ratios["low"] < 1.5)).all()


def test_predict_matches_columns_by_name_and_flags_odd_rows(table_run):
    new = clinic_table(3, seed=5).drop(columns="diagnosis").fillna(15)
    new.to_csv("plain.csv", index=False)
    new.iloc[:, ::-1].rename(columns=str.upper).assign(extra="x").to_csv(
        "reordered.csv", sep=";", decimal=",", index=False
    )
    np.testing.assert_array_equal(risks(table_run.predict("plain.csv")), risks(table_run.predict("reordered.csv")))
    new.loc[1, "sex"], new.loc[2, "rnfl"], new.loc[3, "iop"] = "X", 950, np.nan
    new.to_csv("odd.csv", index=False)
    flags = table_run.predict("odd.csv")["flags"]
    assert [flag.partition(",")[0] for flag in flags] == ["", 'sex is "x"', "rnfl is 950", "iop is missing", "", ""]
    new.rename(columns={"rnfl": "rnfl_mean"}).to_csv("short.csv", index=False)
    with pytest.raises(EyefoldError, match=r"(?s)lacks 1 column that the model needs: rnfl.*rnfl_mean"):
        table_run.predict("short.csv")
    new[["age", "sex", "rnfl", "iop", "cct"]].to_csv("anonymous.csv", index=False)
    assert table_run.predict("anonymous.csv")["patient"].tolist() == [f"record {row}" for row in range(1, 7)]


def test_the_report_says_when_patients_were_unknown_and_a_column_gives_the_label_away():
    table = clinic_table(40).drop(columns="patient")
    table.assign(
        drops=table["diagnosis"].map({"normal": "no", "glaucoma": "yes"}),
        age=table["age"] + 30 * (table["diagnosis"] == "glaucoma"),
    ).to_csv("t.csv")
    summary = eyefold.train(data="t.csv").record["summary"]
    assert [caution[:24] for caution in summary["cautions"][:3]] == [
        "The table has no patient",
        "On its own, drops all bu",
        "The groups differ in age",
    ]
    assert "Patient identifiers were not available" in summary["methods"][0]
    assert "by patient" not in summary["headline"] + " ".join(summary["methods"])


def test_a_model_that_finds_nothing_says_so():
    clinic_table(60, signal=0).to_csv("t.csv", index=False)
    run = eyefold.train("model=mlp", data="t.csv")
    assert metric(run.metrics, "auc")["low"] < 0.5
    assert "It beat" not in run.record["summary"]["headline"]


def test_evaluate_scores_reserved_patients_with_the_frozen_model(table_run, clinic):
    metrics = table_run.evaluate(out="reserved")
    scored, splits = pd.read_csv("reserved/predictions.csv"), pd.read_csv(table_run.folder / "splits.csv")
    assert set(scored["patient"]) == set(splits.query("role == 'reserved'")["patient"])
    assert scored["patient"].nunique() == 24
    assert not set(scored["patient"]) & set(table_run.predictions["patient"])
    np.testing.assert_allclose(risks(scored), risks(table_run.predict(clinic).query("patient in @scored.patient")))
    assert metric(metrics, "auc", split="reserved")["value"] > metric(metrics, "auc", "age", split="reserved")["value"]
    Path("moved.csv").write_bytes(clinic.read_bytes())
    assert table_run.evaluate("moved.csv", out="reserved").equals(metrics)


def test_evaluate_catches_training_patients_and_shows_how_cohorts_differ(table_run, clinic):
    known = pd.read_csv(clinic).query("patient == @table_run.predictions.patient[0]")
    external = clinic_table(40, seed=3).eval("age = age + 15")
    pd.concat([external, known.assign(rnfl=80)]).to_csv("external.csv", index=False)
    with pytest.raises(
        EyefoldError, match=rf"(?s)1 patient in this data \({known['patient'].iloc[0]}\).*overlap=exclude"
    ):
        table_run.evaluate("external.csv", out="external")
    table_run.evaluate("external.csv", overlap="exclude", out="external")
    assert pd.read_csv("external/predictions.csv")["patient"].nunique() == 40
    assert (
        pd.read_csv("external/tables/cohort_differences.csv").set_index("measure")["standardised_difference"].idxmax()
        == "age"
    )


def test_evaluate_understands_another_coding_of_the_classes(table_run):
    external = clinic_table(30, seed=3)
    for name, codes in (("same", {}), ("coded", {"normal": "0", "glaucoma": "1"}), ("unclear", {"normal": "suspect"})):
        external.replace(codes).to_csv(f"{name}.csv", index=False)
    assert table_run.evaluate("coded.csv", out="coded").equals(table_run.evaluate("same.csv", out="same"))
    with pytest.raises(EyefoldError, match="has the classes suspect, glaucoma"):
        table_run.evaluate("unclear.csv", out="unclear")


def test_evaluate_catches_a_training_image_under_a_new_name(image_run, cups, other_cups):
    import shutil

    folder = Path(shutil.copytree(other_cups / "masks", "masks"))
    assert metric(image_run.evaluate(folder, out="external"), "auc", split="external")["value"] > 0.8
    shutil.copy(next(cups.rglob("1.png")), next(folder.rglob("1.png")))
    with pytest.raises(EyefoldError, match="identical to training data"):
        image_run.evaluate(folder, overlap="different_people", out="external")


def test_a_split_column_reserves_whole_patients_only():
    table = clinic_table(30).assign(part=["Test"] * 12 + ["train"] * 48)
    table.to_csv("t.csv", index=False)
    run = eyefold.train("data.split=part", data="t.csv")
    assert (run.predictions["patient"].nunique(), "part" in run.record["input"]["features"]) == (24, False)
    table.assign(part=table["part"].shift(fill_value="train")).to_csv("t.csv", index=False)
    with pytest.raises(EyefoldError, match="in both train and test"):
        eyefold.train("data.split=part", data="t.csv")


@pytest.mark.parametrize(
    ("eyes", "tests"),
    [("eye != ''", {"patient bootstrap"}), ("eye == 'OD'", {"DeLong", "McNemar, exact", "patient bootstrap"})],
)
def test_compare_pairs_eyes_and_picks_the_test(table_run, eyes, tests):
    clinic_table(150).query(eyes).to_csv("t.csv", index=False)
    runs = [eyefold.train(f"data.features={features}", data="t.csv", out=features) for features in ("rnfl", "cct")]
    differences = eyefold.compare(runs=runs, out="compared")
    assert set(differences["test"]) == tests
    auc = differences.iloc[0]
    assert auc["difference"] == pytest.approx(
        metric(runs[0].metrics, "auc")["value"] - metric(runs[1].metrics, "auc")["value"]
    )
    assert auc["low"] > 0.1 > auc["p"]
    with pytest.raises(EyefoldError, match="cannot be paired"):
        eyefold.compare(runs=[runs[0], table_run], out="refused")


def test_describe_gives_cup_shape_by_group_in_physical_units(cups):
    eyefold.describe(data={"path": cups / "masks", "um_per_pixel": 10}, out="described")
    table, cohort = pd.read_csv("described/tables/baseline.csv"), read(cups / "masks")
    assert table["Per eye"][0] == "Cup area (mm²), mean ± SD"
    assert float(table["glaucoma (n = 18)"][0].split()[0]) == pytest.approx(
        cohort.images.sums()[cohort.labels == 1].mean() * 1e-4, abs=1e-3
    )
    assert table["Test"][0] == "t, clustered"


def test_describe_names_its_tests_and_stages_by_mills():
    md = np.resize([0, -0.01, -6, -6.01, -12, -12.01, -20, -20.01], 40).repeat(2)
    table = (
        clinic_table(80)
        .query("eye == 'OD'")
        .assign(MD=md, rare=["a"] * 77 + ["b"] * 3, skewed=np.exp(np.arange(80) % 41 / 5))
    )
    table.to_csv("t.csv", index=False)
    eyefold.describe("data.md=md", data="t.csv", out="described")
    assert pd.read_csv("described/tables/stages.csv").iloc[:, 1:].sum(axis=1).tolist() == [5, 10, 10, 10, 5]
    tests = pd.read_csv("described/tables/baseline.csv").dropna(subset="Test")
    tests = dict(zip(tests["Per eye"].str.partition(",")[0], tests["Test"], strict=True))
    assert [tests[name] for name in ("cct", "skewed", "sex", "rare")] == ["Welch t", "Mann-Whitney", "χ²", "Fisher"]


def test_describe_matches_r_on_kim2017():
    reference = json.loads(real_data("reference/kim2017_statistics.json").read_text())
    eyefold.describe("data.label=glaucoma", data=real_data("tables/kim2017.csv"), out="described")
    features = pd.read_csv("described/tables/features.csv").set_index("feature")
    for name, expected in reference["features"].items():
        assert features.loc[name, list(expected)].to_dict() == pytest.approx(expected, rel=1e-6, abs=0)
    paired = pd.read_csv("described/tables/feature_roc.csv").query("first == 'ocular_pressure' and second == 'age'")
    assert paired["delong_p"].item() == pytest.approx(reference["delong_paired_p_age_vs_ocular_pressure"], rel=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "theirs"),
    [
        ("logistic", LogisticRegression(solver="liblinear")),
        ("mlp", MLPClassifier((64, 64, 64), random_state=0)),
        ("random_forest", RandomForestClassifier(random_state=0)),
    ],
)
def test_kim2017_is_within_0_005_of_scikit_learn_on_the_same_folds(model, theirs):
    path = real_data("tables/kim2017.csv")
    run, cohort = eyefold.train("data.label=glaucoma", model=model, data=path), read(path, label="glaucoma")
    folds = cohort.rows["patient"].map(run.predictions.groupby("patient")["fold"].first()).to_numpy()
    inputs, scores = cohort.columns[list(cohort.features)].to_numpy(), np.zeros(len(cohort))
    for fold in range(1, 6):
        fitted = make_pipeline(StandardScaler(), theirs).fit(inputs[folds != fold], cohort.labels[folds != fold])
        scores[folds == fold] = fitted.predict_proba(inputs[folds == fold])[:, 1]
    assert metric(run.metrics, "auc")["value"] > roc_auc_score(cohort.labels, scores) - 0.005
