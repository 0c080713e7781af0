import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import TINY_NETWORK, clinic_table, metric, risks

import eyefold
from eyefold import EyefoldError
from eyefold.engine import tuning

pytestmark = pytest.mark.usefixtures("no_figures")


def test_a_grid_survives_a_failed_job_and_reruns_only_what_is_missing(clinic):
    with pytest.raises(EyefoldError, match=r"(?s)2 jobs failed.*needs images"):
        eyefold.sweep("model=cnn5,logistic", "seed=0,1", data=clinic, out="grid")
    board = pd.read_csv("grid/leaderboard.csv")
    assert board["model"].tolist() == ["logistic", "logistic", "cnn5", "cnn5"]
    assert board["low"][0] < board["auc"][1] <= board["auc"][0] < board["high"][0]
    assert "optimistic" in Path("grid/report.html").read_text("utf-8")
    stamp = Path("grid/model-logistic_seed-0/run.json").stat().st_mtime_ns
    assert len(eyefold.sweep(grid={"model": ["logistic", "mlp"], "seed": [0]}, data=clinic, out="grid")) == 2
    assert Path("grid/model-logistic_seed-0/run.json").stat().st_mtime_ns == stamp


def test_nested_tuning_gives_chance_on_shuffled_labels(capsys):
    random, outer, inner = np.random.default_rng(0), [], []
    for seed in range(5):
        table = clinic_table(40, seed).assign(**{f"noise{n}": random.normal(size=80) for n in range(10)})
        table.assign(diagnosis=random.permutation(table["diagnosis"][::2]).repeat(2)).to_csv("t.csv", index=False)
        run = eyefold.tune(
            "model=mlp", "search.trials=8", "search.folds=2", "cv.folds=3", "trainer.max_epochs=15", data="t.csv"
        )
        outer.append(metric(run.metrics, "auc")["value"])
        inner.append(pd.read_csv(run.folder / "tables/tuning.csv").groupby("training_set")["inner_score"].max().mean())
    assert abs(np.mean(outer) - 0.5) < 0.08
    assert np.mean(inner) > np.mean(outer) + 0.05
    assert "Expected cost: up to 64 fits" in capsys.readouterr().out


def test_a_search_prunes_and_resumes_to_the_same_result(clinic, monkeypatch):
    keys = (
        "model=boosting",
        "search.trials=8",
        "cv.folds=2",
        "search.space={model.trees:{low:1,high:12},model.depth:{choices:[1,4]}}",
    )
    whole, calls, study = eyefold.tune(*keys, data=clinic, out="whole"), [], tuning.as_study

    def interrupted(*arguments):
        calls.append(arguments)
        if len(calls) == 7:
            raise KeyboardInterrupt
        return study(*arguments)

    monkeypatch.setattr(tuning, "as_study", interrupted)
    with pytest.raises(KeyboardInterrupt):
        eyefold.tune(*keys, data=clinic, out="resumed")
    assert eyefold.tune(*keys, data=clinic, out="resumed").predictions.equals(whole.predictions)
    assert len(calls) == 3 * 8 + 1
    assert "pruned" in set(pd.read_csv("whole/tables/tuning.csv")["state"])


def test_a_network_can_be_tuned(cups):
    run = eyefold.tune(*TINY_NETWORK, "cv.folds=2", "trainer.max_epochs=1", "search.trials=2", data=cups / "masks")
    trials = json.loads((run.folder / "folds/repeat1_fold1/trials.json").read_text())
    assert trials[0]["params"]["model.lr"] == 0.001 != trials[1]["params"]["model.lr"]
    assert len(risks(run.predictions)) == 36


@pytest.mark.parametrize(
    "launcher",
    [("hydra/launcher=joblib", "hydra.launcher.n_jobs=2"), ("hydra/launcher=submitit_local",)],
    ids=["joblib", "submitit"],
)
def test_launchers_give_the_same_folds_and_rows(clinic, launcher, monkeypatch):
    pytest.importorskip("hydra_plugins")
    keys = "model=boosting", "model.trees=5", "cv.folds=2"
    alone = eyefold.train(*keys, data=clinic, out="alone")
    monkeypatch.setattr("eyefold.engine.table_training.encode", lambda *_: pytest.fail("the coordinator trained"))
    eyefold.sweep(*keys, *launcher, "seed=0,1" if "joblib" in launcher[0] else "seed=0", data=clinic, out="a grid, é")
    spread = eyefold.open_run(sorted(Path("a grid, é").glob("*/run.json"))[0].parent)
    assert (spread.folder / "splits.csv").read_bytes() == (alone.folder / "splits.csv").read_bytes()
    pd.testing.assert_frame_equal(spread.predictions, alone.predictions)


def test_two_ddp_processes_share_every_batch(cups):
    Path("recording.py").write_text(
        "import eyefold\n"
        "class Recording(eyefold.ImageClassifier):\n"
        "    def training_step(self, batch, index):\n"
        "        with open(f'{self.trainer.world_size}_{self.global_rank}.txt', 'a') as file:\n"
        "            file.writelines(image.numpy().tobytes().hex() + '\\n' for image in batch[0])\n"
        "        return super().training_step(batch, index)\n"
    )
    keys = (
        *TINY_NETWORK,
        "cv.folds=2",
        "trainer.max_epochs=2",
        "augment=none",
        "model.module=recording.Recording",
        "trainer.accelerator=cpu",
    )
    alone, shared = (
        eyefold.train(*keys, f"trainer.devices={count}", data=cups / "masks", out=f"on{count}") for count in (1, 2)
    )
    one, first, second = (Path(f"{name}.txt").read_text().split() for name in ("1_0", "2_0", "2_1"))
    assert (sorted(first + second), len(first)) == (sorted(one), len(second))
    assert shared.predictions.iloc[:, :7].equals(alone.predictions.iloc[:, :7])


def wandb_records(folder):
    return b"".join(
        path.read_bytes()
        for path in folder.rglob("*")
        if path.suffix == ".wandb" or (path.is_file() and "files" in path.parts)
    )


def test_wandb_gets_a_run_per_fold_that_resumes_and_nothing_private(cups, monkeypatch):
    import wandb

    started, logged, init = [], [], wandb.init

    def watching(**options):
        run = init(**options)
        started.append(options)
        log = run.log

        def stopping(values, step=None):
            if len(logged) == 1 and len(started) == 1:
                raise KeyboardInterrupt
            logged.append((options["name"], step, values))
            log(values, step=step)

        run.log = stopping
        return run

    monkeypatch.setattr(wandb, "init", watching)
    keys = *TINY_NETWORK, "cv.folds=2", "logger=wandb", "logger.offline=true"
    with pytest.raises(KeyboardInterrupt):
        eyefold.train(*keys, data=cups / "masks", out="private_folder")
    run = eyefold.train(*keys, data=cups / "masks", out="private_folder")
    assert [options["name"] for options in started] == ["repeat1_fold1", "repeat1_fold1", "repeat1_fold2", "summary"]
    assert (started[0]["id"], len({options["group"] for options in started})) == (started[1]["id"], 1)
    assert [step for name, step, _ in logged if name == "repeat1_fold1"] == [1, 2, 3]
    assert next(values for name, _, values in logged if name == "summary")["auc"] == metric(run.metrics, "auc")["value"]
    sent = wandb_records(run.folder / "wandb")
    assert b"train_loss" in sent
    assert b"roc_class2" in sent
    assert not [
        text
        for text in ("synthetic0-", ".png", "private_folder", str(cups), str(Path.cwd()), os.uname().nodename + "\0")
        if text.encode() in sent
    ]


def test_tensorboard_gets_the_csv_logs_values(clinic):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    run = eyefold.train("model=mlp", "logger=tensorboard", "cv.folds=2", data=clinic)
    found = events.EventAccumulator(str(run.folder / "tensorboard/repeat1_fold2")).Reload().Scalars("train_loss")
    assert [event.value for event in found] == pytest.approx(
        pd.read_csv(run.folder / "folds/repeat1_fold2/log.csv")["train_loss"].tolist()
    )
