"""The performance sections that cross-validation and external validation share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.core.findings import Estimates, Figure, Section, Table
from eyefold.stats.bootstrap import metric_draws
from eyefold.studies.cohort_section import class_titles
from eyefold.studies.diagnosis.candidates import AGE, BASELINES
from eyefold.studies.diagnosis.curves import confusion_figure, curve_figures
from eyefold.studies.diagnosis.performance import (
    METRIC_TITLES,
    baseline_sentence,
    difference_table,
    digits,
    fold_table,
    performance_table,
    prevalence_table,
    result_sentence,
)
from eyefold.studies.diagnosis.scores import Scored, places_in
from eyefold.studies.protocol import RECORD, ReportSettings
from eyefold.studies.subgroups import subgroups
from eyefold.studies.wording import with_interval


@dataclass(frozen=True)
class Assessment:
    headline: str
    sections: list[Section]
    metrics: pd.DataFrame


def is_baseline(method: Scored) -> bool:
    return method.name in (*BASELINES, AGE)


def assess(
    levels: dict[str, list[Scored]], cohort: Cohort, report: ReportSettings, split: str, intervals: str, whom: str
) -> Assessment:
    (main, *others), titles = levels["eye"], class_titles(cohort)
    records = [record for methods in levels.values() for method in methods for record in method.records(split)]
    headline = result_sentence(main, titles, whom)
    if baselines := list(filter(is_baseline, others)):
        headline += " " + baseline_sentence(main, baselines)
    blocks: list[Table | Figure | None] = [performance_table(levels["eye"], split, intervals)]
    blocks += [difference_table(main, others) if others else None, *curve_figures(levels["eye"], titles, [main])]
    blocks += [
        confusion_figure(
            [method for methods in levels.values() for method in methods if not is_baseline(method)], titles
        )
    ]
    if report.prevalence:
        table, more = prevalence_table(main, report.prevalence)
        blocks, records = [*blocks, table], records + more
    detail = [performance_table(levels["scan"], split, intervals)] if "scan" in levels else []
    by_group, more = _subgroup_blocks(main, cohort, report.by)
    sections = [
        Section("Performance", [block for block in blocks if block]),
        Section("Subgroups", by_group),
        Section(
            "Per scan and per fold" if detail else "Per fold",
            [*detail, *filter(None, map(fold_table, levels.values()))],
        ),
    ]
    return Assessment(headline, sections, pd.DataFrame(records + more, columns=RECORD))


def _subgroup_blocks(
    main: Scored, cohort: Cohort, names: Sequence[str]
) -> tuple[list[Table | Figure], list[tuple[object, ...]]]:
    if not names:
        return [], []
    records: list[tuple[object, ...]] = []
    shown, aucs, overall = [], [], main.outcomes.overall
    for groups in (subgroups(cohort, name).iloc[places_in(cohort.rows, main.who)] for name in names):
        for group in groups.cat.remove_unused_categories().cat.categories:
            part = main.outcomes.take((groups == group).to_numpy())
            draws = metric_draws(part)
            records += [
                (main.name, "eye", f"{groups.name}={group}", *key, *each.interval()) for key, each in draws.items()
            ]
            counts = " / ".join(f"{count:,}" for count in np.bincount(part.labels, minlength=len(part.classes)))
            metrics = [
                metric
                for metric in ("auc", "sensitivity", "specificity", "accuracy", "brier")
                if (overall, metric) in draws
            ]
            cells = {
                METRIC_TITLES[metric]: with_interval(*draws[overall, metric].interval(), digits=digits(metric))
                for metric in metrics
            }
            shown.append({"Subgroup": f"{groups.name}: {group}", "Eyes": counts, **cells})
            aucs.append(draws[overall, "auc"].interval())
    caption = (
        "Performance per eye by subgroup, without correction for multiple comparisons. Eyes are "
        f"{' / '.join(class_titles(cohort))}."
    )
    values, low, high = np.array(aucs).T
    plot = Estimates(
        "", "AUC", [str(row["Subgroup"]) for row in shown], values, low, high, main.overall("auc").values[0]
    )
    figure = Figure(
        "subgroups", "AUC by subgroup, with 95% intervals. The dashed line is the whole cohort's.", [plot], 1
    )
    return [Table("subgroups", caption, pd.DataFrame(records, columns=RECORD), pd.DataFrame(shown)), figure], records
