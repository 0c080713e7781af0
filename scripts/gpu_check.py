"""The device tests and the benchmark on a GPU machine that has torch and the usual science packages, but no network.

python scripts/gpu_check.py pack     where there is a network: fills .gpu_wheels/; copy the checkout with it
python scripts/gpu_check.py run      there: stops within ten minutes. Add --device=cpu to rehearse.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WHEELS, PIP = ROOT / ".gpu_wheels", [sys.executable, "-m", "pip", "--quiet"]
# What such a machine lacks, or may have in too old a version. ANTLR's runtime comes only as source.
CARRIED = (
    "albucore albumentations annotated-types chardet hydra-core omegaconf pandas pydantic pydantic-core "
    "python-calamine simsimd stringzilla typing-inspection"
)
BUILT = "antlr4-python3-runtime"
BUDGET_SECONDS = 570


def pack(python):
    shutil.rmtree(WHEELS, ignore_errors=True)
    platforms = [f"--platform=manylinux{tag}_x86_64" for tag in ("2014", "_2_17", "_2_24", "_2_27", "_2_28")]
    pinned = [f"{name}=={version(name)}" for name in CARRIED.split()]
    subprocess.run(
        [*PIP, "download", "--no-deps", f"--python-version={python}", *platforms, "-d", WHEELS, *pinned], check=True
    )
    subprocess.run([*PIP, "wheel", "--no-deps", "-w", WHEELS, f"{BUILT}=={version(BUILT)}", ROOT], check=True)
    print(f"{WHEELS.name}: {sum(path.stat().st_size for path in WHEELS.iterdir()) / 1e6:.0f} MB")


def run(device):
    deadline = time.monotonic() + BUDGET_SECONDS
    # Patients, of 12 masks each, and epochs: the paper's size and ten times it, or a token amount to rehearse.
    sizes = [(10, 1)] if device == "cpu" else [(30, 10), (300, 1)]
    steps = [["-m", "pytest", "-q", "-m", "gpu", "tests/engine/test_devices.py"]]
    steps += [
        ["scripts/bench/whole_run.py", f"--model={model}", f"--patients={patients}", f"--epochs={epochs}"]
        for patients, epochs in sizes
        for model in ("cnn5", "resnet18", "vgg16")[: 2 if device == "cpu" else None]
    ]
    if shutil.which("nvidia-smi"):
        subprocess.run(["nvidia-smi", "--query-gpu=name,driver_version,memory.total", "--format=csv"], check=False)
    with tempfile.TemporaryDirectory() as site:
        subprocess.run(
            [*PIP, "install", "--no-index", "--no-deps", "--no-compile", "--target", site, *WHEELS.glob("*.whl")],
            check=True,
        )
        # The checkout's own source comes first; the packed copy gives only its version.
        own = {
            "PYTHONPATH": os.pathsep.join([str(ROOT / "src"), site]),
            "EYEFOLD_DEVICE": device,
            "PYTHONUNBUFFERED": "1",
        }
        for step in steps:
            print("==", *step, flush=True)
            try:
                subprocess.run(
                    [sys.executable, *step],
                    cwd=ROOT,
                    env=os.environ | own,
                    timeout=deadline - time.monotonic(),
                    check=True,
                )
            except subprocess.TimeoutExpired:
                sys.exit("Out of time: the steps from this one on were not measured.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["pack", "run"])
    parser.add_argument("--python", default="3.12", help="the version there")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    options = parser.parse_args()
    pack(options.python) if options.action == "pack" else run(options.device)
