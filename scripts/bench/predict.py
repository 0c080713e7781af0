"""Scoring synthetic masks with a five-fold cnn5 ensemble, reading included, beside a plain PyTorch loop."""

import argparse
import contextlib
import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from common import plain_cnn5, print_machine, print_row, seconds
from PIL import Image

import eyefold

SCANS = 5


def read_masks(folder):
    """In the order of `predict`'s rows."""
    return np.stack(
        [
            np.asarray(Image.open(path).convert("L"))
            for path in sorted(folder.rglob("*.png"), key=lambda path: path.parts[-3:])
        ]
    )


@torch.no_grad()
def plain_loop(run, folder):
    masks, risks = torch.from_numpy(read_masks(folder)), []
    rows, columns = (torch.arange(224) * length // 224 for length in masks.shape[1:])
    resized = masks[:, None, rows][..., columns]
    for member in run.model().members:
        network = plain_cnn5(1).eval()
        network.load_state_dict(
            dict(zip(network.state_dict(), member.scorers[0].network().backbone.state_dict().values(), strict=True))
        )
        logits = torch.cat([network(batch / 255) for batch in resized.split(4)])  # small batches stay in the cache
        risks.append(member.calibrations["eye"].probabilities(logits.view(-1, SCANS, 1, 2).mean(1).numpy()))
    return np.mean(risks, axis=0)


def exported(bundle, folder):
    session = onnxruntime.InferenceSession(bundle / "model.onnx")
    eyes = read_masks(folder).reshape(-1, SCANS, 197, 383)
    return np.concatenate(
        [session.run(None, {"masks": eye, "eye_index": np.zeros(SCANS, np.int64)})[0] for eye in eyes]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--masks", type=int, nargs="+", default=[10, 1000], help="multiples of 10")
    options = parser.parse_args()
    print_machine("onnxruntime", "numba")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        with contextlib.redirect_stdout(io.StringIO()):
            run = eyefold.train(
                "trainer.max_epochs=2",
                "trainer.accelerator=cpu",
                data=eyefold.write_synthetic_cohort(scratch / "train", 12, 3) / "masks",
                out=scratch / "run",
            )
            bundle = run.export(out=scratch / "bundle")
        for count in options.masks:
            folder = (
                eyefold.write_synthetic_cohort(scratch / str(count), count // (2 * SCANS), SCANS, seed=count) / "masks"
            )
            command = [
                sys.executable,
                "-m",
                "eyefold",
                "predict",
                f"run={run.folder}",
                f"data.path={folder}",
                f"out={scratch / 'p.csv'}",
                "trainer.accelerator=cpu",
            ]
            contestants = {
                "eyefold, from Python": lambda folder=folder: (
                    run.predict(folder, "trainer.accelerator=cpu").filter(like="probability_").to_numpy()
                ),
                "plain PyTorch loop": lambda folder=folder: plain_loop(run, folder),
                "exported model.onnx": lambda folder=folder: exported(bundle, folder),
            }
            print(f"{count:,} synthetic masks")
            ours, found = None, []
            for title, work in contestants.items():
                taken = seconds(lambda work=work, found=found: found.append(work()))
                print_row(title, taken, ours := ours or taken, f"differs by {np.abs(found[-1] - found[0]).max():.0e}")
            print_row(
                "eyefold, from the shell",
                seconds(lambda command=command: subprocess.run(command, check=True, capture_output=True)),
                ours,
            )


if __name__ == "__main__":
    main()
