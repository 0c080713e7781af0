"""The Method that tunes another with Optuna, inside each training set, so that the outer score stays honest."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, MinLen

from eyefold.core.cohort import Cohort
from eyefold.core.errors import DivergedError, EyefoldError
from eyefold.core.protocols import Context, Fitted, Method, TrainingSet
from eyefold.core.splits import derive_seed
from eyefold.engine.calibrated import inner_folds
from eyefold.runs.files import read_json, write_json

TRIALS = "trials.json"
RANDOM_TRIALS = 5
Params = dict[str, Any]


@dataclass(frozen=True)
class Range:
    """Either `choices`, or `low` and `high`; two whole numbers give whole numbers."""

    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    choices: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        if not self.choices and (
            self.low is None or self.high is None or self.low > self.high or (self.log and self.low <= 0)
        ):
            raise ValueError("give choices, or low and high with low ≤ high (and above 0 with log)")

    def distribution(self) -> Any:
        from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

        if self.low is None or self.high is None:
            return CategoricalDistribution(self.choices)
        if isinstance(self.low, int) and isinstance(self.high, int):
            return IntDistribution(self.low, self.high, self.log)
        return FloatDistribution(self.low, self.high, self.log)

    def holds(self, value: Any) -> bool:
        if self.low is None or self.high is None:
            return value in self.choices
        return isinstance(value, int | float) and self.low <= value <= self.high


@dataclass(frozen=True)
class Search:
    trials: Annotated[int, Ge(1)]
    folds: Annotated[int, Ge(2)]
    space: Annotated[dict[str, Range], MinLen(1)]

    def extremes(self) -> list[Params]:
        """Settings to check before a search starts."""
        return [{key: value} for key, each in self.space.items() for value in each.choices or (each.low, each.high)]

    def cost(self, training_sets: int) -> str:
        return (
            f"Expected cost: up to {training_sets * self.trials * self.folds:,} fits for the search "
            f"({training_sets} training sets × "
            f"{self.trials} trials × {self.folds} inner folds), about the work of {self.trials * (self.folds - 1)} "
            "fits per "
            "training set. Pruning ends weak trials early."
        )


@dataclass(frozen=True)
class Tuned:
    search: Search
    start: Params  # the configured values, which are the first trial where the space allows
    trial: Callable[[Params], Method[Any]]
    score: Callable[[Any, Cohort], float]  # higher is better
    chosen: Callable[[Params], Method[Fitted]]

    def fit(self, cohort: Cohort, training_sets: Sequence[TrainingSet], context: Context) -> Iterator[Fitted]:
        steps = len(training_sets) * (self.search.trials + 1)
        for index, outer in enumerate(training_sets):
            path = context.folder / outer.name / TRIALS
            trials = read_json(path) if path.exists() else []

            def during(step: int, doing: str, index: int = index) -> Callable[[float, str], None]:
                return lambda share, _: context.progress(
                    (index * (self.search.trials + 1) + step + share) / steps, doing
                )

            while len(trials) < self.search.trials:
                progress = during(
                    len(trials), f"{outer.name.replace('_', ' ')}, trial {len(trials) + 1}/{self.search.trials}"
                )
                trials.append(self._next_trial(trials, cohort, outer, replace(context.silent(), progress=progress)))
                write_json(path, trials)
                shutil.rmtree(path.parent / f"trial{len(trials)}", ignore_errors=True)
            last = replace(context, progress=during(len(trials), f"{outer.name.replace('_', ' ')}, best settings"))
            yield from self.chosen(best_trial(trials)["params"]).fit(cohort, [outer], last)

    def _next_trial(self, earlier: list[Params], cohort: Cohort, outer: TrainingSet, context: Context) -> Params:
        # The study is rebuilt from the record and seeded by the trial's number, so an interruption changes nothing.
        study = as_study(self.search, earlier, derive_seed(outer.seed, 4, len(earlier)))
        if not earlier:
            study.enqueue_trial(
                {key: value for key, value in self.start.items() if self.search.space[key].holds(value)}
            )
        trial = study.ask({key: each.distribution() for key, each in self.search.space.items()})
        folds = inner_folds(
            cohort.take(outer.rows), replace(outer, name=f"{outer.name}/trial{len(earlier) + 1}"), self.search.folds
        )
        scores: list[float] = []
        state = "complete"
        try:
            for (_, held_out), model in zip(
                folds, self.trial(trial.params).fit(cohort, [each for each, _ in folds], context), strict=True
            ):
                scores.append(self.score(model, cohort.take(held_out)))
                trial.report(float(np.mean(scores)), len(scores))
                if len(scores) < len(folds) and trial.should_prune():
                    state = "pruned"
                    break
        except DivergedError:
            state = "diverged"
        return {"params": trial.params, "state": state, "scores": scores}


def best_trial(trials: list[Params]) -> Params:
    if not (complete := [trial for trial in trials if trial["state"] == "complete"]):
        raise EyefoldError("Every trial diverged.\nLower the range of model.lr in search.space.")
    return max(complete, key=lambda trial: np.mean(trial["scores"]))


def read_trials(folds: Path, set_name: str) -> list[Params]:
    return list(read_json(folds / set_name / TRIALS))


def as_study(search: Search, trials: list[Params], seed: int = 0) -> Any:
    import optuna
    from optuna.trial import TrialState

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS)
    study = optuna.create_study(
        direction="maximize", sampler=sampler, pruner=optuna.pruners.MedianPruner(RANDOM_TRIALS - 2)
    )
    for trial in trials:
        state = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "diverged": TrialState.FAIL}[
            trial["state"]
        ]
        running = {step: float(np.mean(trial["scores"][:step])) for step in range(1, len(trial["scores"]) + 1)}
        study.add_trial(
            optuna.trial.create_trial(
                state=state,
                params=trial["params"],
                distributions={key: each.distribution() for key, each in search.space.items()},
                value=running[len(running)] if state == TrialState.COMPLETE else None,
                intermediate_values=running,
            )
        )
    return study
