"""What every benchmark prints, and how it times."""

import os
import platform
import resource
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

AS_FOUND = dict(os.environ)  # eyefold asks torch for huge pages, which the ordinary program must not inherit
BATCH = 12
DEVICE = os.environ.get("EYEFOLD_DEVICE", "cpu")
TIMM = {"resnet18": 1e-4, "vgg16": 1e-5}  # and their learning rates; both start from random weights here
RSS_PER_GB = 1e9 if sys.platform == "darwin" else 1e6


def print_machine(*packages):
    cpuinfo = Path("/proc/cpuinfo")
    names = [line for line in cpuinfo.read_text().splitlines() if "model name" in line] if cpuinfo.exists() else []
    processor = names[0].partition(": ")[2] if names else platform.processor()
    versions = ", ".join(f"{name} {version(name)}" for name in ("torch", "lightning", *packages))
    print(f"{processor}, {os.cpu_count()} cores; Python {platform.python_version()}, {versions}", flush=True)


def seconds(work, trials=1):
    """The median of `trials` runs."""
    times = []
    for _ in range(trials):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return sorted(times)[len(times) // 2]


def print_row(name, taken, ours, more=""):
    print(f"  {name:<44}{taken:9.2f} s {taken / ours:7.2f}×  {more}", flush=True)


def peak_gb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / RSS_PER_GB


def labelled_files(folder):
    return [(str(path), int(path.relative_to(folder).parts[0] == "glaucoma")) for path in sorted(folder.rglob("*.png"))]


def plain_cnn5(channels):
    """The cup paper's network as anyone would write it."""
    from torch import nn

    layers = []
    for width in (32, 64, 128, 256, 512):
        layers += [
            nn.Conv2d(channels, width, 3, padding=1, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(2),
        ]
        channels = width
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.25), nn.Linear(512 * 7 * 7, 2))


def r_seconds(libraries, setup, *steps, trials=1):
    """The median time of each R expression, run in turn after `setup`. R's start and its libraries are not counted."""
    timed = (f"cat(median(replicate({trials}, system.time({step})[3])), '')" for step in steps)
    script = "; ".join([*(f"suppressMessages(library({name}))" for name in libraries), setup, *timed])
    printed = subprocess.run(["Rscript", "-e", script], stdout=subprocess.PIPE, text=True, check=True).stdout
    return list(map(float, printed.split()))


def print_r(*packages):
    versions = ", ".join(f"'{name}', format(packageVersion('{name}'))" for name in packages)
    subprocess.run(
        ["Rscript", "-e", f"cat(R.version.string, {versions}, basename(sessionInfo()$BLAS), '\\n')"], check=True
    )


def command_seconds(*arguments, program=("-m", "eyefold")):
    """One command from the shell: its time and peak memory in GB."""
    # Through a small go-between, since a child's peak starts from its parent's size.
    between = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", between, sys.executable, *program, *map(str, arguments)]
    start = time.perf_counter()
    peak = int(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return time.perf_counter() - start, peak / RSS_PER_GB
