"""The tables and sentences that say how well methods did."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from eyefold.core.errors import counted
from eyefold.core.findings import Table
from eyefold.stats.bootstrap import ALL_CLASSES, predictive_values
from eyefold.studies.diagnosis.scores import Scored
from eyefold.studies.protocol import RECORD
from eyefold.studies.wording import capitalised, number, p_value, with_interval

METRIC_TITLES = {
    "auc": "AUC",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision (PPV)",
    "npv": "NPV",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "average_precision": "Average precision",
    "sensitivity_at_90_specificity": "Sensitivity at 90% specificity",
    "sensitivity_at_95_specificity": "Sensitivity at 95% specificity",
}
PAPER_METRICS = ("auc", "accuracy", "sensitivity", "specificity", "precision", "npv", "brier")
CROSS_VALIDATED_INTERVALS = (
    "Intervals are 95% patient-bootstrap intervals for the fitted fold models. They leave out the variation from "
    "training again, so they are narrower than a full confidence interval."
)
FROZEN_INTERVALS = "Intervals are 95% confidence intervals from resampling patients."


def digits(metric: str) -> int:
    return 3 if metric in ("auc", "brier") else 2


def performance_table(methods: Sequence[Scored], split: str, intervals: str) -> Table:
    level = methods[0].level
    data = pd.DataFrame([record for method in methods for record in method.records(split)], columns=RECORD)
    data = data[data["split"] == split]
    cells = [
        with_interval(*row[1:], digits=digits(row[0]))
        for row in data[["metric", "value", "low", "high"]].itertuples(index=False)
    ]
    macro = (
        ""
        if len(methods[0].outcomes.classes) == 2
        else " Each class is scored against the rest; the overall AUC is their mean."
    )
    shown = _side_by_side(data.assign(cell=cells), methods, list(METRIC_TITLES))
    constant = f"Always answering the prevalence gives a Brier score of {_prevalence_brier(methods[0]):.3f}."
    return Table(f"performance_per_{level}", f"Performance per {level}.{macro} {constant} {intervals}", data, shown)


def _prevalence_brier(method: Scored) -> float:
    prevalence = np.bincount(method.outcomes.labels) / len(method.outcomes.labels)
    return float(1 - (prevalence**2).sum()) / 2


def fold_table(methods: Sequence[Scored]) -> Table | None:
    """The cup paper's Table 7."""
    if not (methods := [method for method in methods if len(method.by_fold)]):
        return None
    folds = pd.concat([method.by_fold.assign(method=method.name) for method in methods])
    data = folds.groupby(["method", "target", "metric"], sort=False)["value"].agg(mean="mean", sd="std").reset_index()
    data = data[data["metric"].isin(PAPER_METRICS)]
    cells = [
        f"{number(mean, digits(name))} ± {number(sd, digits(name))}"
        for name, mean, sd in data[["metric", "mean", "sd"]].to_numpy()
    ]
    caption = f"Performance per {methods[0].level} as mean ± SD over {counted(folds['split'].nunique(), 'fold')}."
    return Table(
        f"folds_per_{methods[0].level}", caption, data, _side_by_side(data.assign(cell=cells), methods, PAPER_METRICS)
    )


def _side_by_side(data: pd.DataFrame, methods: Sequence[Scored], metrics: Sequence[str]) -> pd.DataFrame:
    classes = methods[0].outcomes.classes
    wide = data.pivot(index=["target", "metric"], columns="method", values="cell")
    keys = [key for target in (ALL_CLASSES, *classes) for metric in metrics if (key := (target, metric)) in wide.index]
    shown = wide.loc[keys, [method.name for method in methods]].set_axis(
        [capitalised(method.title) for method in methods], axis=1
    )
    names = [
        METRIC_TITLES[metric] + ("" if len(classes) == 2 or target == ALL_CLASSES else f", {target}")
        for target, metric in keys
    ]
    return pd.concat([pd.Series(names, name="Metric"), shown.reset_index(drop=True)], axis=1)


def difference_table(main: Scored, others: Sequence[Scored]) -> Table:
    rows, shown = [], []
    for other in others:
        shown.append({"Compared with": capitalised(other.title)})
        for metric in ("auc", "accuracy", "brier"):
            difference = main.overall(metric).minus(other.overall(metric))
            rows.append((other.name, metric, *difference.interval(), difference.p_value()))
            shown[-1][f"Difference in {METRIC_TITLES[metric].replace('Acc', 'acc')}"] = with_interval(
                *difference.interval(), digits=3
            )
            if metric == "auc":
                shown[-1]["p"] = p_value(difference.p_value())
    caption = (
        f"{capitalised(main.title)} minus each other method, per eye, on the same resamples of patients. A lower "
        "Brier score is better."
    )
    return Table(
        "differences",
        caption,
        pd.DataFrame(rows, columns=["against", "metric", "difference", "low", "high", "p"]),
        pd.DataFrame(shown),
    )


def prevalence_table(main: Scored, prevalence: float) -> tuple[Table, list[tuple[object, ...]]]:
    records: list[tuple[object, ...]] = []
    shown = []
    for name in (main.outcomes.classes[target] for target in main.outcomes.targets):
        values = predictive_values(main.draws[name, "sensitivity"], main.draws[name, "specificity"], prevalence)
        records += [
            (main.name, "eye", f"prevalence={prevalence:g}", name, metric, *each.interval())
            for metric, each in zip(("precision", "npv"), values, strict=True)
        ]
        shown.append(
            {
                "Class": name,
                "PPV": with_interval(*values[0].interval(), digits=3),
                "NPV": with_interval(*values[1].interval(), digits=3),
            }
        )
    caption = (
        f"Predictive values of {main.title} per eye at a prevalence of {100 * prevalence:g}%, if sensitivity and "
        "specificity carry over."
    )
    return Table("predictive_values", caption, pd.DataFrame(records, columns=RECORD), pd.DataFrame(shown)), records


def result_sentence(main: Scored, class_titles: Sequence[str], whom: str) -> str:
    auc = with_interval(*main.overall("auc").interval(), lead="95% interval ")
    if len(class_titles) > 2:
        accuracy = number(main.overall("accuracy").values[0])
        return (
            f"In {whom}, {main.title} told {len(class_titles)} classes apart with a mean AUC of {auc} and an "
            f"accuracy of {accuracy}."
        )
    sensitivity, specificity = (number(main.overall(metric).values[0]) for metric in ("sensitivity", "specificity"))
    return (
        f"In {whom}, {main.title} told {class_titles[1]} from {class_titles[0]} with an AUC of {auc}, "
        f"sensitivity {sensitivity} and specificity {specificity}."
    )


def baseline_sentence(main: Scored, baselines: Sequence[Scored]) -> str:
    """Against the strongest baseline. Only an interval above zero counts as beating it."""
    best = max(baselines, key=lambda baseline: np.nan_to_num(baseline.overall("auc").values[0]))
    difference = main.overall("auc").minus(best.overall("auc")).interval()
    verdict = "beat" if difference[1] > 0 else "did worse than" if difference[2] < 0 else "did not beat"
    beyond = " by more than chance" if verdict == "did not beat" and difference[0] > 0 else ""
    places = 3 if min(map(abs, difference)) < 0.005 else 2  # a limit must not read as 0.00
    return (
        f"It {verdict} the baseline{beyond}: {best.title} gave an AUC of {number(best.overall('auc').values[0])}, "
        f"a difference of {with_interval(*difference, digits=places)}."
    )


def result_cautions(main: Scored) -> list[str]:
    outcomes, cautions = main.outcomes, []
    brier, constant = main.overall("brier").values[0], _prevalence_brier(main)
    if brier >= constant:
        cautions.append(
            f"Do not read these probabilities as risks: their Brier score, {brier:.3f}, is no better than that of "
            f"always answering the prevalence, {constant:.3f}."
        )
    fewest = min(len(np.unique(outcomes.patients[outcomes.labels == label])) for label in range(len(outcomes.classes)))
    if fewest < 30:
        cautions.append(f"The smallest class has only {counted(fewest, 'patient')}, so every figure here is imprecise.")
    return cautions
