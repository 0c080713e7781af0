"""`eyefold train -m`: a run per point of a grid, and their leaderboard."""

import hashlib
import re
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from eyefold.commands.config import resolve
from eyefold.commands.launching import launch, require_launcher
from eyefold.commands.outputs import claimed_output, output_folder
from eyefold.commands.preparation import prepare
from eyefold.commands.request import Request
from eyefold.commands.terminal import say, show
from eyefold.commands.train import claimed, complete
from eyefold.core.errors import EyefoldError, counted
from eyefold.report.page import write_report
from eyefold.runs.files import write_table
from eyefold.studies.leaderboard import leaderboard


def main(request: Request) -> pd.DataFrame:
    points = {_folder_name(point): (point, each) for point, each in request.combinations()}
    configs = {name: resolve(each) for name, (_, each) in points.items()}  # a mistyped key stops it before any work
    if request.launcher:
        require_launcher(request.launcher)
    first = next(iter(configs.values()))
    fixed = {
        key: value
        for key, value in sorted(request.values.items())
        if not key.startswith(("logger", "trainer.accelerator", "trainer.devices"))
    }
    default = (
        Path("checkpoints")
        / first["experiment"]
        / f"sweep_{hashlib.sha256(repr((request.command, fixed)).encode()).hexdigest()[:8]}"
    )
    root = output_folder({"out": first["out"] or default}, "sweep")
    for name, (_, each) in points.items():
        configs[name] |= {
            "out": str(root / name),
            "request": replace(each, values=each.values | {"out": str(root / name)}),
        }
    records: dict[str, dict[str, Any]] = {}
    failures: dict[str, str] = {}
    with claimed_output(root, "sweep"), ExitStack() as claims:
        launched = {}
        for name, config in configs.items() if request.launcher else ():
            with _surviving(name, failures):
                launched[name] = (prepared := prepare(config)), claims.enter_context(claimed(prepared))
        if launched:
            launch(list(launched.values()), request.launcher)
        for number, (name, config) in enumerate(configs.items(), 1):
            say(f"\nJob {number} of {len(configs)}: {name}")
            with _surviving(name, failures), ExitStack() as claim:
                prepared, folder = launched.get(name) or (
                    (prepared := prepare(config)),
                    claim.enter_context(claimed(prepared)),
                )
                records[name] = complete(prepared, folder).record
                failures.pop(name, None)
        table, findings = leaderboard({name: point for name, (point, _) in points.items()}, records, failures)
        write_table(root / "leaderboard.csv", table)
        page = write_report(findings, root)
    say("", table.drop(columns=["run", "error"]).round(3).to_string(index=False))
    show(findings, page)
    if failures:
        details = "".join(f"\n{name}: {message.splitlines()[0]}" for name, message in failures.items())
        raise EyefoldError(
            f"{counted(len(failures), 'job')} failed; the others are kept, and the same command retries these.{details}"
        )
    return table


def _folder_name(point: dict[str, Any]) -> str:
    text = "_".join(f"{key}-{value}" for key, value in point.items()) or "run"
    safe = re.sub(r"[^\w.\-]+", "-", text, flags=re.ASCII)
    # Values that had to be cleaned or cut could otherwise share a name.
    return safe if safe == text and len(safe) <= 100 else f"{safe[:90]}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"


@contextmanager
def _surviving(name: str, failures: dict[str, str]) -> Iterator[None]:
    """One failed job does not lose the rest."""
    try:
        yield
    except Exception as error:
        failures[name] = str(error) if isinstance(error, EyefoldError) else f"{type(error).__name__}: {error}"
        say(f"{name} failed: {error}" if isinstance(error, EyefoldError) else traceback.format_exc())
