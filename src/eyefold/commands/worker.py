"""A launcher's job: one fold of one run. `launching` starts this module as a Hydra multirun."""

import os
import sys
from pathlib import Path
from typing import Any

import hydra

from eyefold.commands.config import CONF


def work(job: Any) -> None:
    from eyefold.commands.fitting import fit_tasks
    from eyefold.commands.preparation import prepare
    from eyefold.runs.files import read_json
    from eyefold.runs.folder import existing_record, locked

    path = Path(os.fsdecode(bytes.fromhex(job.job[1:])))
    order, folder = read_json(path), path.parents[2]
    os.chdir(order["working_folder"])
    with locked(path.parents[1] / order["set"]):
        prepared = prepare(order["config"])
        existing_record(folder, prepared.identity)  # raises if this machine sees other data
        fit_tasks(prepared, folder, lambda *_: None, only=[order["set"]])


if __name__ == "__main__":
    from eyefold.runs.files import read_json as read_arguments

    sys.argv[1:] = read_arguments(Path(os.environ["EYEFOLD_JOBS"]) / "arguments.json")
    hydra.main(str(CONF), "worker", version_base="1.3")(work)()
