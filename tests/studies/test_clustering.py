import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score
from support import exported, metric, real_data

import eyefold
from eyefold import EyefoldError
from eyefold.stats.agreement import adjusted_rand, exact_proportion, paired_p
from eyefold.studies.agreement_tables import scores
from eyefold.studies.clustering.synthetic import synthetic_oct

STUDY = "experiment=oct_clustering"
pytestmark = pytest.mark.usefixtures("no_figures")


def train(table, *overrides, out="run"):
    table.to_csv(f"{out}.csv", index=False)
    return eyefold.train(STUDY, "cv.folds=2", *overrides, data=f"{out}.csv", out=out)


@pytest.mark.parametrize(
    ("counts", "table_4"),
    [
        ((66, 0, 4, 32), (94.3, 100, 100, 88.9, 0, 5.7, 85)),
        ((63, 1, 7, 31), (90.0, 96.9, 98.4, 81.6, 3.1, 10, 71)),
        ((69, 1, 1, 31), (98.6, 96.9, 98.6, 96.9, 3.1, 1.4, 92)),
    ],
)
def test_the_papers_table_3_gives_its_table_4(counts, table_4):
    calls = pd.DataFrame(
        np.repeat([list("gg"), list("hg"), list("gh"), list("hh")], counts, axis=0), columns=["label", "prediction"]
    )
    found = 100 * np.array(list(scores(calls.assign(patient=range(102)), ("h", "g")).values()))
    assert (*found[1:-1, 0].round(1), found[-1, 0].round()) == table_4
    assert tuple(found[1, 1:].round(1)) == {66: (86.0, 98.4), 63: (80.5, 95.9), 69: (92.3, 100)}[counts[0]]


def test_identical_fellow_eyes_count_once():
    hits = np.random.default_rng(0).random((50, 2)) < [0.8, 0.6]
    once, twice = np.arange(50), np.repeat(np.arange(50), 2)
    assert exact_proportion(hits[twice, 0], twice) == pytest.approx(exact_proportion(hits[:, 0], once))
    assert paired_p(hits[twice], twice) == pytest.approx(paired_p(hits, once))
    assert paired_p(np.array([[1, 0]] * 4 + [[0, 1]] * 2), np.arange(6)) == pytest.approx(0.414, abs=0.001)  # McNemar
    assert adjusted_rand(*hits.T) == pytest.approx(adjusted_rand_score(*hits.T))


def test_every_command_works_on_the_generated_cohort():
    run, new = eyefold.train(STUDY, "report.by=[age]", out="run"), "checkpoints/synthetic_data/clustering/new_eyes.csv"
    page = run.report.read_text()
    assert all(
        text in page for text in ("Synthetic data", "GCIPL colour code", "venn.svg", "stages.csv", "Best single")
    )
    assert metric(run.metrics, "accuracy")["value"] > 0.85
    found, external = run.predict(new), run.evaluate(new, out="external")
    assert metric(external, "accuracy", split="external")["value"] == (found["label"] == found["prediction"]).mean()
    assert metric(external, "accuracy", "refit", split="external")["value"] > 0.8
    np.testing.assert_allclose(exported(run, pd.read_csv(new)), found[["cluster", "uncertainty"]], atol=1e-6)
    assert run.explain(out="explained").exists()
    other = eyefold.train(STUDY, "model.covariances=EII", out="other")
    assert eyefold.compare(runs=[run, other], out="compared")["metric"].tolist() == ["accuracy"]
    with pytest.raises(EyefoldError, match="was trained on"):
        run.evaluate(new.replace("new_eyes", "cohort"), out="leak")


def test_labels_change_no_cluster():
    table = synthetic_oct(0)
    shuffled = table.assign(diagnosis=np.random.default_rng(0).choice(["healthy", "glaucoma", None], len(table)))
    tables = {"true": table, "shuffled": shuffled, "none": table.drop(columns="diagnosis")}
    found = [train(each, "data.md=MD", out=name).predictions for name, each in tables.items()]
    clusters = [
        each.query("method in ('model', 'k_means', 'hierarchical')")[["patient", "fold", "cluster"]] for each in found
    ]
    assert clusters[0].equals(clusters[1]) and clusters[0].equals(clusters[2])


def test_the_bic_table_has_mclusts_layout_and_scale_standardises():
    iris = pd.DataFrame(load_iris().data, columns=list("abcd"))
    plain = pd.read_csv(train(iris, "model.components=[1,2,3]").folder / "tables/bic.csv")
    assert (list(plain)[:3], list(plain["components"]), plain["VEV"][1]) == (
        ["components", "EII", "VII"],
        [1, 2, 3],
        pytest.approx(-561.728, abs=0.01),
    )
    scaled = pd.read_csv(train(iris, "model.components=1", "model.scale=true", out="scaled").folder / "tables/bic.csv")
    assert scaled["EII"][0] == pytest.approx(-600 * (np.log(2 * np.pi) + 1) - 5 * np.log(150), abs=0.01)


def test_one_gaussian_is_called_one_cluster():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=list("abcd"))
    assert "no evidence of separate groups" in train(noise).report.read_text()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.components=200", "No mixture fits"),
        ("model.covariances=VVX", "Did you mean"),
        ("threshold=0.5", "no use for threshold"),
        ("data.features=[RNFL S colour]", "not a number"),
        ("model=mlp study=clustering", "Use model=mixture"),
    ],
)
def test_bad_settings_name_their_cure(override, message):
    with pytest.raises(EyefoldError, match=message):
        train(synthetic_oct(0), *(override.split() if override.startswith("model=") else [override]))


def test_spectralis_gives_rs_model():
    keys = {"label": "Glaucoma", "features": ["BMO.*", "Rim3.5.*"], "exclude": ["BMO.Area"]}
    run = eyefold.train(STUDY, "cv.folds=2", data={"path": real_data("tables/spectralis.csv"), **keys}, out="run")
    assert run.model().covariance_model == "VVE"
    assert metric(run.metrics, "ari", split="training")["value"] == pytest.approx(0.31, abs=0.02)
