"""One whole fit of a network, loading and augmentation included, beside ordinary and tuned dense programs.

Each contestant runs in a process of its own, one after another. The clock starts after its imports.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from common import AS_FOUND, BATCH, DEVICE, TIMM, labelled_files, peak_gb, plain_cnn5, print_machine, print_row, seconds

# With these, glibc keeps large buffers instead of asking the system for them at every step.
KEEP_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": "2000000000",
    "MALLOC_TRIM_THRESHOLD_": "4000000000",
    "MALLOC_TOP_PAD_": "200000000",
    "THP_MEM_ALLOC_ENABLE": "1",
}


def eyefold_fit(folder, epochs, model):
    import numpy as np
    import torch

    from eyefold.commands.config import resolve
    from eyefold.commands.request import Request
    from eyefold.core.protocols import Context, Hardware, TrainingSet
    from eyefold.engine.calibrated import Calibrated
    from eyefold.networks.image_network import ImageNetwork, choose_architecture
    from eyefold.readers.cohorts import read_cohort
    from eyefold.readers.settings import DataSettings
    from eyefold.studies.diagnosis.candidates import scorer_method
    from eyefold.studies.diagnosis.settings import Learner

    keys = {"model": model, "trainer.max_epochs": epochs} | ({"model.pretrained": False} if model in TIMM else {})
    method = scorer_method(Learner.from_config(resolve(Request("train", keys))))
    if model == "cupnet":  # its own 40 epochs for cnn5's 20, and the inner folds that calibrate it
        method = Calibrated((replace(method, epochs=2 * epochs),), "folds", True, "youden")

    warm = ImageNetwork(choose_architecture("resnet18", "mask", 2, 64, 0, None, {}))
    warm(torch.zeros(2, 64, 64, dtype=torch.uint8)).sum().backward()  # compiling is not timed, as for the others

    def fit():
        cohort = read_cohort(DataSettings(path=str(folder)))
        with tempfile.TemporaryDirectory() as out:  # it also saves a checkpoint each epoch, which the others do not
            list(
                method.fit(
                    cohort, [TrainingSet("all", np.arange(len(cohort)), 0)], Context(Path(out), Hardware(DEVICE))
                )
            )

    return fit


def ordinary_fit(folder, epochs, model):
    import ordinary

    return lambda: ordinary.fit(labelled_files(folder), model, epochs)


def dense_fit(folder, epochs, _, compiled=False):
    """One channel, channels-last, masks decoded once, pooling before ReLU, no Lightning, and a tuned allocator."""
    import cv2
    import numpy as np
    import torch
    from ordinary import albumentations, augmentations

    network = plain_cnn5(1).to(memory_format=torch.channels_last)
    for relu in range(2, 20, 4):
        network[relu], network[relu + 1] = network[relu + 1], network[relu]
    forward = torch.compile(network) if compiled else network
    optimizer, transform = (
        torch.optim.RMSprop(network.parameters(), 1e-4, alpha=0.9),
        albumentations.Compose(augmentations()),
    )

    def step(images, labels):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(forward(images[..., None].permute(0, 3, 1, 2).float()), labels)
        loss.backward()
        optimizer.step()

    step(
        torch.zeros(BATCH, 224, 224, dtype=torch.uint8), torch.zeros(BATCH, dtype=torch.long)
    )  # compiling is not timed

    def fit():
        paths, labels = zip(*labelled_files(folder), strict=True)
        masks = [
            cv2.resize(cv2.imread(path, cv2.IMREAD_GRAYSCALE), (224, 224), interpolation=cv2.INTER_NEAREST) // 255
            for path in paths
        ]
        for _ in range(epochs):
            for rows in torch.randperm(len(masks))[: len(masks) // BATCH * BATCH].view(-1, BATCH).tolist():
                step(
                    torch.from_numpy(np.stack([transform(image=masks[row])["image"] for row in rows])),
                    torch.tensor([labels[row] for row in rows]),
                )

    return fit


CONTESTANTS = {
    "eyefold": eyefold_fit,
    "(a) Lightning + albumentations": ordinary_fit,
    "eyefold's cupnet, six fits": lambda folder, epochs, _: eyefold_fit(folder, epochs, "cupnet"),
    "(b) tuned dense": dense_fit,
    "(b) tuned dense, torch.compile": lambda *args: dense_fit(*args, compiled=True),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="a folder of glaucoma/ and normal/ masks; by default 360 synthetic ones"
    )
    parser.add_argument("--model", choices=["cnn5", *TIMM], default="cnn5")
    parser.add_argument("--patients", type=int, default=30, help="synthetic ones, with 12 masks each")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--contestant", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.contestant:
        taken = seconds(CONTESTANTS[options.contestant](options.data, options.epochs, options.model))
        return print(json.dumps([taken, peak_gb()]))
    import eyefold

    print_machine("albumentations", "numba")
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.data or eyefold.write_synthetic_cohort(Path(scratch), options.patients, seed=11) / "masks"
        print(
            f"{len(labelled_files(folder)):,} {'real' if options.data else 'synthetic'} masks, {options.epochs} epochs"
        )
        ours = None
        for name in list(CONTESTANTS)[: 2 if options.model in TIMM else None]:
            command = [
                sys.executable,
                __file__,
                f"--data={folder}",
                f"--epochs={options.epochs}",
                f"--model={options.model}",
                f"--contestant={name}",
            ]
            result = subprocess.run(
                command,
                env=AS_FOUND | (KEEP_MEMORY if "dense" in name else {}),
                capture_output=True,
                text=True,
                check=False,
            )
            if result.returncode:
                print(f"  {name} failed: {result.stderr.strip().splitlines()[-1]}")
                if ours is None:
                    sys.exit(1)
                continue
            taken, peak = json.loads(result.stdout.splitlines()[-1])
            print_row(name, taken, ours := ours or taken, f"peak {peak:.1f} GB")
    return None


if __name__ == "__main__":
    main()
