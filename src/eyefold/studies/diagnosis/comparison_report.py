"""The findings of `eyefold compare`."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from eyefold.core.errors import EyefoldError, counted
from eyefold.core.findings import Findings, Section, Table
from eyefold.stats.curves import Z95
from eyefold.stats.ranks import delong_test
from eyefold.studies.cohort_section import titles_of
from eyefold.studies.diagnosis.curves import confusion_figure, curve_figures
from eyefold.studies.diagnosis.mistakes import calls_by_row
from eyefold.studies.diagnosis.performance import (
    CROSS_VALIDATED_INTERVALS,
    METRIC_TITLES,
    fold_table,
    performance_table,
)
from eyefold.studies.diagnosis.scores import Scored, scored
from eyefold.studies.diagnosis.table_models import has_network
from eyefold.studies.protocol import RECORD, Opened
from eyefold.studies.wording import number, p_value, with_interval

BOOTSTRAP = "patient bootstrap"


def comparison_findings(runs: Sequence[Opened]) -> Findings:
    methods = [_main_method(run) for run in runs]
    for other in methods[1:]:
        _require_paired(methods[0], other)
    first = runs[0].record["input"]
    titles = titles_of(methods[0].outcomes.classes, first["roles"].get("label", "label"))
    rows = [(one.name, other.name, *row) for one, other in combinations(methods, 2) for row in _differences(one, other)]
    data = pd.DataFrame(rows, columns=["first", "second", "metric", "difference", "low", "high", "p", "test"])
    shown = pd.DataFrame(
        {
            "Runs": data["first"] + " − " + data["second"],
            "Metric": data["metric"].map(METRIC_TITLES),
            "Difference (95% interval)": [
                with_interval(*row, digits=3) for row in data[["difference", "low", "high"]].to_numpy()
            ],
            "p": data["p"].map(p_value),
            "Test": data["test"],
        }
    )
    caption = (
        "Paired differences per eye, not corrected for multiple comparisons. They compare these fitted models, and "
        "leave out the variation from training again."
    )
    performance = [
        Table("differences", caption, data, shown),
        performance_table(methods, "out_of_fold", CROSS_VALIDATED_INTERVALS),
        fold_table(methods),
    ]
    cautions = []
    if any(not np.array_equal(methods[0].outcomes.folds, other.outcomes.folds) for other in methods[1:]):
        cautions.append(
            "The runs used different folds, so part of any difference comes from the split. Use one seed and cv "
            "setting for all."
        )
    sections = [
        Section("Differences", list(filter(None, performance))),
        Section("Curves", [*curve_figures(methods, titles, methods), confusion_figure(methods, titles)]),
        _heatmap_section(runs, methods),
    ]
    metrics = pd.DataFrame([record for method in methods for record in method.records("out_of_fold")], columns=RECORD)
    return Findings(
        "Comparison of runs",
        _headline(methods),
        cautions,
        sections,
        any(run.record["summary"]["synthetic"] for run in runs),
        metrics,
    )


def _main_method(run: Opened) -> Scored:
    method, frame = run.record["summary"]["method"], run.predictions["eye"]
    return scored(run.name, run.name, "eye", frame[frame["method"] == method])


def _require_paired(first: Scored, second: Scored) -> None:
    if first.outcomes.classes != second.outcomes.classes:
        cause = f"their classes are {', '.join(first.outcomes.classes)} and {', '.join(second.outcomes.classes)}"
    elif not first.who.equals(second.who):
        shared = len(first.who.merge(second.who))
        cause = f"they scored {len(first.who):,} and {len(second.who):,} eyes, of which {shared:,} are the same"
    elif differing := int((first.outcomes.labels != second.outcomes.labels).sum()):
        cause = f"they give {counted(differing, 'eye')} different diagnoses"
    else:
        return
    raise EyefoldError(
        f"The eyes of {first.name} and {second.name} cannot be paired: {cause}.\n"
        "Train both on the same data, with the same data.where and cv.test."
    )


def _differences(first: Scored, second: Scored) -> list[tuple[str, float, float, float, float, str]]:
    one, other = first.outcomes, second.outcomes
    independent = one.patients.max() + 1 == len(one.labels) and len(one.risks) == len(other.risks) == 1
    rows = []
    for metric in ("auc", "accuracy", "sensitivity", "specificity", "brier"):
        if (one.overall, metric) not in first.draws:
            continue
        draws = first.overall(metric).minus(second.overall(metric))
        (difference, low, high), p, test = draws.interval(), draws.p_value(), BOOTSTRAP
        if independent and metric == "auc" and len(one.classes) == 2:
            difference, se, p = delong_test(one.risks[0, :, 1], other.risks[0, :, 1], one.labels == 1)
            low, high, test = difference - Z95 * se, difference + Z95 * se, "DeLong"
        elif independent and metric not in ("auc", "brier"):
            among = {"sensitivity": one.labels == 1, "specificity": one.labels == 0}.get(metric, slice(None))
            right = [(each.calls[0] == each.labels)[among] for each in (one, other)]
            wins, split = int((right[0] & ~right[1]).sum()), int((right[0] != right[1]).sum())
            p, test = binomtest(wins, split).pvalue if split else 1.0, "McNemar, exact"
        rows.append((metric, difference, low, high, p, test))
    return rows


def _headline(methods: Sequence[Scored]) -> str:
    best, second, *_ = sorted(methods, key=lambda method: -method.overall("auc").values[0])
    _, difference, low, high, _, _ = _differences(best, second)[0]
    verdict = "is more than" if low > 0 else "is within"
    return (
        f"On the same {len(best.who):,} eyes, {best.name} had the highest AUC, "
        f"{number(best.overall('auc').values[0], 3)}. Its lead over "
        f"{second.name}, {with_interval(difference, low, high, digits=3, lead='95% interval ')}, {verdict} what "
        "chance would give."
    )


def _heatmap_section(runs: Sequence[Opened], methods: Sequence[Scored]) -> Section:
    with_images = [(run, method) for run, method in zip(runs, methods, strict=True) if run.record["input"]["canvas"]]
    found = [(method, run.held_out()) for run, method in with_images]
    usable = [
        (method.name, held, calls_by_row(method, held.cohort))
        for method, held in found
        if held and has_network(held.parts[0][1])
    ]
    usable = [each for each in usable if each[1].cohort.rows["digest"].equals(usable[0][1].cohort.rows["digest"])]
    absent = [
        f"{method.name} has no heatmaps: its images have moved or changed, or it needs trust=true."
        for method, held in found
        if not held
    ]
    if not usable:
        return Section("Heatmaps", absent)
    from eyefold.studies.diagnosis.heatmaps import side_by_side

    return Section("Heatmaps", [*side_by_side(usable), *absent])
