"""Fit a prepared run's tasks into its folder. Coordinators and launcher jobs both come through here."""

from collections.abc import Callable, Collection
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from eyefold.commands.config import leaves
from eyefold.commands.preparation import Prepared, Task
from eyefold.commands.run import FOLDS
from eyefold.core.protocols import Context, TrainingSet
from eyefold.core.splits import derive_seed
from eyefold.engine.folds import FINAL, fit_missing
from eyefold.engine.tracking import Tracker
from eyefold.runs.folder import read_record

TRACKED_KEYS = ("seed", "calibrate", "threshold", "cv.", "model.", "augment.", "trainer.max_epochs", "data.batch_size")


def sets_of(prepared: Prepared, task: Task) -> list[TrainingSet]:
    """A task's folds and, if its final model is a refit that will be kept, all of its rows."""
    kept = task is prepared.final_task or task.candidate.baseline
    everything = TrainingSet(FINAL, np.arange(len(task.cohort)), derive_seed(prepared.settings.seed, 0, 0))
    return task.sets + [everything] * (kept and task.candidate.refit)


def logged_as(prepared: Prepared, task: Task) -> str | None:
    return None if task is prepared.tasks[0] or task is prepared.final_task else task.candidate.name


def tracker_for(prepared: Prepared, folder: Path) -> Tracker:
    # The user's own options and module names could hold anything, so they stay at home.
    public = {key: value for key, value in leaves(prepared.config) if key.startswith(TRACKED_KEYS)}
    public = {
        key: value
        for key, value in public.items()
        if not key.startswith(("model.options", "model.target", "model.module"))
    }
    return Tracker(prepared.settings.logger, folder / FOLDS, read_record(folder)["group"], public)


def fit_tasks(
    prepared: Prepared, folder: Path, progress: Callable[[float, str], None], only: Collection[str] | None = None
) -> dict[str, list[Any]]:
    """Each candidate's models, in the order of `sets_of`; `only` limits the work to the sets of those names."""
    total, done, models = sum(task.candidate.cost for task in prepared.tasks), 0.0, {}
    with closing(tracker_for(prepared, folder)) as tracker:
        for task in prepared.tasks:
            candidate = task.candidate

            def advance(share: float, doing: str, done: float = done, task: Task = task) -> None:
                progress((done + share * task.candidate.cost) / total, f"{task.candidate.title}: {doing}")

            context = Context(
                folder / FOLDS,
                prepared.hardware,
                prepared.own_code,
                advance,
                partial(tracker.log, logged_as(prepared, task)),
            )
            sets = [each for each in sets_of(prepared, task) if only is None or each.name in only]
            models[candidate.name] = fit_missing(candidate.name, candidate.method, task.cohort, sets, context)
            done += candidate.cost
    return models
