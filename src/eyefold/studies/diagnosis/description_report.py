"""The findings of `eyefold describe`."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd
from annotated_types import Gt, Lt

from eyefold.core.cohort import Cohort
from eyefold.core.findings import Findings, Section, Table
from eyefold.core.splits import patients_per_class
from eyefold.core.validation import validated
from eyefold.stats.power import auc_power, group_size, t_test_power
from eyefold.studies.cohort_section import class_titles, cohort_section, first_cautions, size_of
from eyefold.studies.diagnosis import feature_analysis
from eyefold.studies.diagnosis.baseline_table import baseline_table, stage_table
from eyefold.studies.diagnosis.confounders import data_cautions
from eyefold.studies.profiles import measurements
from eyefold.studies.wording import capitalised, number

Probability = Annotated[float, Gt(0), Lt(1)]


@dataclass(frozen=True)
class PowerSettings:
    alpha: Probability
    target: Probability
    effect: Annotated[float, Gt(0)]
    auc: Probability
    null_auc: Probability


def description_findings(cohort: Cohort, config: dict[str, Any]) -> Findings:
    power = validated(PowerSettings, config["power"], "power")
    eyes, measured, titles = cohort.take(cohort.first_of_eye), measurements(cohort), class_titles(cohort)
    numbers = feature_analysis.as_numbers(measured)
    statistics = feature_analysis.feature_statistics(eyes, numbers)
    ranked, md = list(statistics["feature"].unique()), cohort.provenance.roles.get("md")
    counts = ", ".join(f"{title}: {count:,}" for title, count in zip(titles, np.bincount(eyes.labels), strict=True))
    headline = f"The cohort has {size_of(cohort)} ({counts})."
    figures: list[Any] = feature_analysis.roc_blocks(eyes, numbers, statistics)
    if ranked:
        best = statistics.iloc[0]
        headline += (
            f" The feature that best separates the groups is {best['feature']}, which is "
            f"{'higher' if best['auc'] >= 0.5 else 'lower'} "
            f"in {titles[cohort.classes.index(best['class'])]} (AUC {number(max(best['auc'], 1 - best['auc']))} ± "
            f"{number(best['clustered_se'])})."
        )
        figures.append(feature_analysis.distribution_figure(eyes, numbers, ranked))
        figures += [feature_analysis.correlation_figure(numbers, ranked)] if len(ranked) > 1 else []
    sections = [
        cohort_section(cohort),
        Section("Characteristics", [baseline_table(eyes, measured), *([stage_table(eyes, md)] if md else [])]),
        Section("Features one by one", figures),
        Section("Missing values", [feature_analysis.missingness_block(eyes, measured)]),
        Section("Power", [_power_table(eyes, power)]),
    ]
    title = f"{capitalised(' versus '.join(reversed(titles)))}: the cohort"
    return Findings(
        title, headline, [*first_cautions(cohort), *data_cautions(cohort)], sections, cohort.provenance.synthetic
    )


def _power_table(eyes: Cohort, settings: PowerSettings) -> Table:
    sizes = patients_per_class(eyes)
    sizes = np.maximum(sizes if len(sizes) == 2 else np.sort(sizes)[:2], 2)
    tests = {
        f"t test, effect size {settings.effect:g}": partial(t_test_power, effect=settings.effect),
        f"AUC {settings.auc:g} against {settings.null_auc:g}": partial(
            auc_power, auc=settings.auc, null_auc=settings.null_auc
        ),
    }
    rows = []
    for name, test in tests.items():
        for sides in (2, 1):
            power = partial(test, alpha=settings.alpha, sides=sides)
            rows.append((name, sides, power(*sizes), group_size(power, settings.target)))
    data = pd.DataFrame(rows, columns=["test", "sides", "power", "n_per_group"])
    shown = pd.DataFrame(
        {
            "Test": data["test"] + data["sides"].map({1: ", one-sided", 2: ", two-sided"}),
            "Power here": data["power"].map(lambda value: "> 99%" if value > 0.99 else f"{value:.0%}"),
            f"Patients per group for {settings.target:.0%}": np.ceil(data["n_per_group"]).map("{:,.0f}".format),
        }
    )
    caption = (
        f"Power at α = {settings.alpha:g} with groups of {sizes[0]:,} and {sizes[1]:,} patients; counting patients, "
        "not eyes, errs "
        "on the safe side. AUC power uses Hanley and McNeil's variance. The power.* keys set other effects."
    )
    return Table("power", caption, data, shown)
