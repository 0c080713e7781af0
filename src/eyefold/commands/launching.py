"""Spread the folds of claimed runs over a Hydra launcher. The coordinator then finishes whatever is still missing."""

import importlib.util
import os
import secrets
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from eyefold.commands.fitting import sets_of
from eyefold.commands.preparation import Prepared
from eyefold.commands.run import FOLDS
from eyefold.commands.terminal import say
from eyefold.core.errors import EyefoldError, counted, suggestion
from eyefold.engine.folds import model_folder
from eyefold.runs.files import write_json
from eyefold.runs.folder import locked, read_record

JOBS = "jobs"
PLUGINS = {
    "joblib": "hydra_joblib_launcher",
    "submitit_local": "hydra_submitit_launcher",
    "submitit_slurm": "hydra_submitit_launcher",
}


def require_launcher(overrides: Sequence[str]) -> None:
    name = next((each.partition("=")[2] for each in overrides if each.startswith("hydra/launcher=")), "")
    if name not in PLUGINS:
        raise EyefoldError(f"hydra/launcher={name} is not a launcher that eyefold knows.\n{suggestion(name, PLUGINS)}")
    if not (importlib.util.find_spec("hydra_plugins") and importlib.util.find_spec(f"hydra_plugins.{PLUGINS[name]}")):
        raise EyefoldError(
            f'hydra/launcher={name} needs the extra "launchers".\nInstall it with: pip install ".[launchers]"'
        )


def stop_old_jobs(folder: Path) -> None:
    """Jobs can outlive their coordinator. Queued ones lose their orders; a running one is an error."""
    shutil.rmtree(folder / FOLDS / JOBS, ignore_errors=True)
    for lock in (folder / FOLDS).glob("**/.lock"):
        with locked(lock.parent):
            pass


def launch(runs: Sequence[tuple[Prepared, Path]], overrides: Sequence[str]) -> None:
    orders = []
    for prepared, folder in runs:
        config = {key: value for key, value in prepared.config.items() if key != "request"}
        for name in [] if read_record(folder)["finished"] else _missing(prepared, folder):
            orders.append(folder.resolve() / FOLDS / JOBS / f"{secrets.token_hex(6)}.json")
            write_json(orders[-1], {"config": config, "set": name, "working_folder": str(Path.cwd())})
    if not orders:
        return
    say(f"Launching {counted(len(orders), 'job')}, one per fold.")
    # Launchers spread only lists of overrides. In hexadecimal, any path passes Hydra's grammar.
    jobs = "job=" + ",".join("x" + os.fsencode(order).hex() for order in orders)
    logs = runs[0][1].resolve() / FOLDS / "launcher"
    logs.mkdir(parents=True, exist_ok=True)
    write_json(logs / "arguments.json", ["-m", jobs, *overrides])
    with (logs / "launcher.log").open("w") as log:
        command = [sys.executable, "-P", "-m", "eyefold.commands.worker"]
        subprocess.run(command, env=os.environ | {"EYEFOLD_JOBS": str(logs)}, stdout=log, stderr=log, check=False)
    missing = sum(len(_missing(prepared, folder)) for prepared, folder in runs if not read_record(folder)["finished"])
    if missing == len(orders):
        raise EyefoldError(
            f"No job finished; {logs / 'launcher.log'} says why.\n"
            "Correct the launcher's settings and run the same command again."
        )
    for _, folder in runs:
        stop_old_jobs(folder)
    if missing:
        say(f"{counted(missing, 'job')} did not finish (see {logs / 'launcher.log'}) and will run here.")


def _missing(prepared: Prepared, folder: Path) -> list[str]:
    wanted = [(each.name, task.candidate.name) for task in prepared.tasks for each in sets_of(prepared, task)]
    return list(
        dict.fromkeys(name for name, method in wanted if not model_folder(folder / FOLDS, name, method).exists())
    )
