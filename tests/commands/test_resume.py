import errno
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
from support import COMMAND, TINY_NETWORK, interrupt_in_epoch

import eyefold
from eyefold import EyefoldError
from eyefold.runs.files import write_text
from eyefold.runs.folder import in_turn, locked

pytestmark = pytest.mark.usefixtures("no_figures")


def same_predictions(one, other):
    return all(
        (one.folder / name).read_bytes() == (other.folder / name).read_bytes()
        for name in ("predictions.csv", "scan_predictions.csv")
    )


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_the_same_command_resumes_to_the_same_predictions(image_run, cups, how):
    command = [*COMMAND, "train", *TINY_NETWORK, f"data.path={cups / 'masks'}"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not list(Path().glob("checkpoints/*/*/folds/repeat1_fold2/log.csv")):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.005)
        process.send_signal(how)
        errors = process.communicate()[1]
    assert "Traceback" not in errors
    assert process.returncode == (130 if how == signal.SIGINT else -9)
    (folder,) = Path("checkpoints/diagnosis").iterdir()
    with pytest.raises(EyefoldError, match="has not finished"):
        eyefold.open_run(folder)
    resumed = eyefold.train(*TINY_NETWORK, data=cups / "masks")
    assert resumed.folder == folder.absolute()
    assert same_predictions(resumed, image_run)


@pytest.mark.parametrize(("writes", "truncate"), [(7, False), (7, True), (11, False), (16, False), (75, False)])
def test_a_full_disk_loses_nothing(image_run, cups, monkeypatch, writes, truncate):
    left, sync = [writes], os.fsync

    def filling(descriptor):
        left[0] -= 1
        if left[0] < 0:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    with monkeypatch.context() as patch, pytest.raises(EyefoldError, match="No space left"):
        patch.setattr(os, "fsync", filling)
        eyefold.train(*TINY_NETWORK, data=cups / "masks", out="run")
    if truncate:
        os.truncate(next(Path("run").rglob("last.ckpt")), 1000)
    assert same_predictions(eyefold.train(*TINY_NETWORK, data=cups / "masks", out="run"), image_run)


def test_resuming_repeats_no_finished_epoch(cups, monkeypatch):
    epochs = interrupt_in_epoch(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt):
        eyefold.train(*TINY_NETWORK, data=cups / "masks")
    done = len(epochs)
    eyefold.train(*TINY_NETWORK, data=cups / "masks")
    assert epochs[done] == 2


def test_a_finished_or_different_run_is_never_overwritten(image_run, cups, other_cups):
    def stamps():
        return {path: path.stat().st_mtime_ns for path in image_run.folder.rglob("*")}

    before = stamps()
    assert (
        eyefold.train(*TINY_NETWORK, "trainer.accelerator=cpu", data=cups / "masks", out=image_run.folder).folder
        == image_run.folder
    )
    for keys, message in (
        ({"seed": 1}, "differs in: seed"),
        ({"data": other_cups / "masks"}, "differs in: data"),
        ({"report": {"by": "eye"}}, "other report"),
    ):
        with pytest.raises(EyefoldError, match=message):
            eyefold.train(*TINY_NETWORK, **{"data": cups / "masks", "out": image_run.folder} | keys)
    with pytest.raises(EyefoldError, match="already holds other files"):
        eyefold.train(*TINY_NETWORK, data=cups / "masks", out=cups)
    assert stamps() == before


def test_a_second_process_cannot_join_a_run(clinic):
    with locked(Path("run")), pytest.raises(EyefoldError, match="Another eyefold process"):
        eyefold.train(data=clinic, out="run")


def test_another_report_reuses_the_fitted_folds(clinic, monkeypatch):
    first = eyefold.train(data=clinic)
    monkeypatch.setattr("eyefold.engine.batched_training._fit", lambda *_: pytest.fail("trained again"))
    second = eyefold.train("report.by=sex", data=clinic)
    assert second.folder != first.folder
    assert second.predictions.equals(first.predictions)
    assert "sex=F" in set(second.metrics["split"])


def test_an_export_waits_for_another_to_the_same_folder_and_leaves_it_whole(table_run):
    with ThreadPoolExecutor(1) as pool, in_turn(Path("bundle")):
        second = pool.submit(table_run.export, out="bundle")
        assert wait([second], 1).not_done
        write_text(Path("bundle/model.onnx"), "the first")
    assert "already holds other files" in str(second.exception())
    assert [path.as_posix() for path in Path().rglob("*")] == ["bundle", "bundle/model.onnx"]
