"""How well clusters, or any calls, agree with labels that they were not fitted on."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from eyefold.core.cohort import EYE_KEYS
from eyefold.core.findings import Table
from eyefold.stats.agreement import adjusted_rand_draws, exact_proportion, paired_p
from eyefold.studies.protocol import RECORD
from eyefold.studies.wording import capitalised, p_value, with_interval

TITLES = {
    "accuracy": "Accuracy, %",
    "sensitivity": "Sensitivity, %",
    "specificity": "Specificity, %",
    "precision": "PPV, %",
    "npv": "NPV, %",
    "false_positive_rate": "False positives, % of healthy eyes",
    "false_negative_rate": "False negatives, % of diseased eyes",
    "ari": "Adjusted Rand index",
}
INTERVALS = (
    "Proportions have exact 95% intervals, widened where a patient has several eyes; the Rand index has one from "
    "resampling patients."
)
# Method → a row per eye and repeat, with `patient, eye, visit, label, prediction` and perhaps `cluster` and `repeat`.
Calls = Mapping[str, pd.DataFrame]


def by_method(predictions: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Pooled over folds, a cluster's number means nothing; without that column, its name is scored instead."""
    return {str(name): own.reset_index(drop=True) for name, own in predictions.groupby("method", sort=False)}


def naming_text(classes: Sequence[str]) -> str:
    which = "the class of which it held the greater share" if len(classes) == 2 else "its commonest class"
    return f"Each cluster was named after {which} in training." if classes else ""


def scores(frame: pd.DataFrame, classes: Sequence[str], *, rand: bool = True) -> dict[str, tuple[float, float, float]]:
    """Metric → value and interval. A call that is neither class is wrong for both."""
    if (frame := frame[frame["label"].isin(classes)]).empty:
        return {}
    repeats = frame["repeat"].nunique() if "repeat" in frame else 1
    label, call, patients = (frame[name].to_numpy() for name in ("label", "prediction", "patient"))
    parts = {"accuracy": (label == call, label != "")} if (call != "").any() else {}
    if parts and len(classes) == 2:
        (healthy, diseased), (negative, positive) = ([each == name for name in classes] for each in (label, call))
        parts |= {"sensitivity": (positive, diseased), "specificity": (negative, healthy)}
        parts |= {"precision": (diseased, positive), "npv": (healthy, negative)}
        parts |= {"false_positive_rate": (positive, healthy), "false_negative_rate": (negative, diseased)}
    found = {name: exact_proportion(hits[among], patients[among], repeats) for name, (hits, among) in parts.items()}
    if rand:
        groups = frame["cluster" if "cluster" in frame else "prediction"].to_numpy()
        found["ari"] = adjusted_rand_draws(groups, label, patients).interval()
    return found


def percent(score: Sequence[float], lead: str = "") -> str:
    return with_interval(*(100 * np.array(score)), digits=1, lead=lead)


def score_table(calls: Calls, titles: Mapping[str, str], classes: Sequence[str], split: str, caption: str) -> Table:
    """Its data are records for metrics.json."""
    found = {name: scores(frame, classes) for name, frame in calls.items()}
    target = classes[1] if len(classes) == 2 else "all"
    records = [(name, "eye", split, target, metric, *each) for name in found for metric, each in found[name].items()]
    shown = pd.DataFrame(
        {
            capitalised(titles[name]): {
                TITLES[metric]: with_interval(*each) if metric == "ari" else percent(each)
                for metric, each in own.items()
            }
            for name, own in found.items()
        }
    )
    data = pd.DataFrame(records, columns=RECORD)
    return Table(f"performance_{split}", f"{caption} {INTERVALS}", data, shown.reset_index(names="Metric"))


def right_calls(calls: Calls) -> pd.DataFrame:
    """Whether each method was right, for the labelled eyes that all of them called."""
    frames = {
        name: frame[(frame["label"] != "") & (frame["prediction"] != "")].set_index(
            [*EYE_KEYS, *{"repeat"} & set(frame)]
        )
        for name, frame in calls.items()
    }
    return pd.concat({name: each["label"] == each["prediction"] for name, each in frames.items()}, axis=1, join="inner")


def accuracy_p(calls: Calls) -> float:
    right = right_calls(calls)
    return paired_p(right.to_numpy(bool), right.index.get_level_values("patient").to_numpy())


def tests_table(calls: Calls, titles: Mapping[str, str], split: str) -> Table:
    """The first method against each other one and, if they are few, the others among themselves."""
    names = [name for name, frame in calls.items() if (frame["prediction"] != "").any()]
    rows: list[tuple[Any, ...]] = []
    for pair in list(combinations(names, 2))[: None if len(names) <= 5 else len(names) - 1]:
        right = right_calls({name: calls[name] for name in pair})
        difference = 100 * (right[pair[0]].mean() - right[pair[1]].mean())
        rows.append((*(titles[name] for name in pair), difference, accuracy_p({name: calls[name] for name in pair})))
    data = pd.DataFrame(rows, columns=["method", "against", "accuracy_difference", "p"])
    shown = pd.DataFrame(
        [(capitalised(a), capitalised(b), f"{d:+.1f}".replace("-", "−"), p_value(p)) for a, b, d, p in rows],
        columns=["Method", "Against", "Difference in accuracy, points", "p"],
    )
    caption = "McNemar's test of each pair, summed by patient and not corrected for the number of pairs."
    return Table(f"tests_{split}", caption, data, shown)


def group_table(name: str, caption: str, calls: Calls, titles: Mapping[str, str], groups: pd.Series) -> Table:
    """The share called correctly in each group. Every method's rows are the eyes of `groups`, in order."""
    rows = []
    for group in groups.cat.remove_unused_categories().cat.categories:
        for method, frame in calls.items():
            own = frame[(groups == group).to_numpy() & (frame["label"] != "") & (frame["prediction"] != "")]
            hits = (own["label"] == own["prediction"]).to_numpy()
            rows.append((str(group), method, len(own), *exact_proportion(hits, own["patient"].to_numpy())))
    data = pd.DataFrame(rows, columns=["group", "method", "eyes", "correct", "low", "high"])
    shown = data.groupby("group", sort=False)["eyes"].first().rename("Eyes").to_frame()
    for method, own in data.groupby("method", sort=False):
        shown[capitalised(titles[str(method)])] = [percent(each) for each in own[["correct", "low", "high"]].to_numpy()]
    return Table(name, caption, data, shown.reset_index(names=str(groups.name)))
