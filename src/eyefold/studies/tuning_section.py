"""How a nested search went: its history, what mattered, and what each fold chose."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from eyefold.core.findings import Estimates, Figure, Plot, Section, Series, Table
from eyefold.engine.tuning import TRIALS, Search, as_study, best_trial, read_trials


def tuning_section(search: Search, folds: Path, score: str = "AUC") -> Section:
    names = sorted(path.parent.name for path in folds.glob(f"*/{TRIALS}"))
    searches = {name: read_trials(folds, name) for name in names}
    rows = [
        {
            "training_set": name,
            "trial": number,
            "state": trial["state"],
            "inner_score": np.mean(trial["scores"] or np.nan),
            **trial["params"],
        }
        for name, trials in searches.items()
        for number, trial in enumerate(trials, 1)
    ]
    history, lines = pd.DataFrame(rows), []
    for colour, (name, own) in enumerate(history.groupby("training_set")):
        complete = own[own["state"] == "complete"]
        lines.append(Series(complete["trial"].to_numpy(), complete["inner_score"].to_numpy(), "", colour, "points"))
        best = own["inner_score"].where(own["state"] == "complete").ffill().cummax()
        lines.append(
            Series(own["trial"].to_numpy(), best.to_numpy(), str(name).replace("_", " ") * (len(names) <= 6), colour)
        )
    panels: list[Plot | Estimates] = [Plot("History", "Trial", f"Inner {score}", lines, legend_below=True)]
    if len(search.space) > 1 and len(importance := _importance(search, list(searches.values()))):
        panels.append(Estimates("Importance", "Relative importance", list(importance.index), importance.to_numpy()))
    chosen = pd.DataFrame([{"Training set": name, **best_trial(trials)["params"]} for name, trials in searches.items()])
    caption = (
        "The search in each training set: finished trials and the best so far, and each setting's importance "
        "averaged over the sets. "
        f"Of {len(history):,} trials, {(history['state'] == 'pruned').sum():,} were pruned and "
        f"{(history['state'] == 'diverged').sum():,} "
        "diverged. Inner scores are optimistic; the results above come from outer folds that no search saw."
    )
    shown = chosen.map(lambda value: f"{value:.3g}" if isinstance(value, float) else value)
    return Section(
        "Tuning",
        [
            Figure("tuning", caption, panels, 2, history),
            Table("tuned_settings", "The settings that each search chose.", chosen, shown),
        ],
    )


def _importance(search: Search, searches: list[list[dict]]) -> pd.Series:
    from optuna.importance import get_param_importances

    found = []
    for trials in searches:
        # Importance needs trials that differ in their scores.
        if len({np.mean(trial["scores"]) for trial in trials if trial["state"] == "complete"}) > 1:
            with warnings.catch_warnings(action="ignore"):
                found.append(get_param_importances(as_study(search, trials)))
    return pd.DataFrame(found).mean().sort_values(ascending=False)
