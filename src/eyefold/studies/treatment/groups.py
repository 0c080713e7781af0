"""The two arms side by side: dropouts, values before and after, and DD-SIMCA."""

import numpy as np
import pandas as pd
from scipy.stats import wilcoxon

from eyefold.core.cohort import Cohort
from eyefold.core.findings import Figure, Plot, Series, Table
from eyefold.engine.arm_choice import ArmChoice, by_arm, outcome_of, simca_of
from eyefold.stats.groups import compare_category, compare_measurement
from eyefold.studies.cohort_section import class_titles
from eyefold.studies.map_panels import clouds
from eyefold.studies.profiles import measurements
from eyefold.studies.treatment.names import outcome_title, pairs
from eyefold.studies.wording import figures, number, p_text, p_value

ALPHA = 0.01


def dropout_table(cohort: Cohort) -> Table:
    titles = class_titles(cohort)
    lost = [
        sum(len(each.rows) for each in cohort.provenance.exclusions if each.reason.endswith(f"of {title})"))
        for title in titles
    ]
    data = pd.DataFrame({"Arm": titles, "Analysed": np.bincount(cohort.labels), "Dropouts": lost})
    return Table("dropouts", "Rows with and without an outcome. Those without are left out.", data)


def before_after_tables(cohort: Cohort) -> list[Table]:
    eyes, titles, baseline = cohort.take(cohort.first_of_eye), class_titles(cohort), measurements(cohort)

    def between(cells: pd.Series) -> float:
        known = cells.notna().to_numpy()
        given = cells[known].to_numpy(), eyes.labels[known], eyes.patients[known]
        return (
            (compare_measurement(*given, False) if cells.dtype == float else compare_category(*given))[1]
            if known.any()
            else np.nan
        )

    def described(cells: pd.Series) -> str:
        if cells.dtype == float:
            return f"{figures(cells.mean())} ± {figures(cells.std())}"
        return ", ".join(f"{value} {count:,}" for value, count in cells.value_counts().sort_index().items())

    def row(name: str, cells: pd.Series) -> dict[str, object]:
        return {
            "Measure": name,
            **{title: described(cells[eyes.labels == place]) for place, title in enumerate(titles)},
            "p": between(cells),
        }

    def within(change: pd.Series) -> float:
        by_patient = change.groupby(eyes.patients[change.index]).mean().dropna().round(12)
        return float(wilcoxon(by_patient).pvalue) if by_patient.any() else np.nan

    rows = []
    for before, after in pairs(cohort).items():
        values = pd.DataFrame(cohort.mean_by_eye(cohort.columns[[before, after]].to_numpy()))
        changes = {
            title: f"p {p_text(within((values[0] - values[1])[eyes.labels == place]))}"
            for place, title in enumerate(titles)
        }
        rows += [row(before, values[0]), row(after, values[1]), {"Measure": "– change within the arm", **changes}]
    rows += [row(f"Outcome: {outcome_title(cohort)}", pd.Series(outcome_of(cohort)))]
    tables = {
        "before_after": (
            rows,
            "Before and after treatment, as mean ± SD, with Wilcoxon's signed-rank test within each arm and Mann and "
            "Whitney's between arms.",
        ),
        "baseline": (
            [row(name, baseline[name]) for name in cohort.features],
            "Baseline features, as mean ± SD or counts, with Mann-Whitney, χ² or Fisher's test.",
        ),
    }
    fellows = " The tests allow for fellow eyes." * (len(set(eyes.patients)) < len(eyes))
    return [
        Table(
            name,
            caption + fellows,
            data := pd.DataFrame(own),
            data.assign(p=data["p"].map(p_value, na_action="ignore").fillna("")),
        )
        for name, (own, caption) in tables.items()
    ]


def simca_blocks(model: ArmChoice, cohort: Cohort) -> tuple[list[Figure | Table], float]:
    """Also the smaller of the two shares accepted."""
    arms, titles, rows, panels = by_arm(model.inputs(cohort), cohort), class_titles(cohort), [], []
    for place in (0, 1):
        simca = simca_of(arms[place].inputs)
        rows.append((titles[place], titles[1 - place], *simca.accepted(arms[1 - place].inputs, ALPHA)))
        points = np.log1p(simca.relative(model.inputs(cohort)))
        series = clouds(points, cohort.labels[cohort.first_of_eye], titles, "")
        share = np.linspace(0, 1, 60)
        edge = np.log1p(simca.limit(ALPHA) * np.array([share, 1 - share]) / np.maximum(simca.freedoms, 1)[:, None])
        series.append(Series(edge[0], edge[1], f"Limit (α = {ALPHA})", 6, "dashed"))
        panels.append(
            Plot(
                f"Model of {titles[place]}",
                "Score distance, ln(1 + h/h₀)",
                "Orthogonal distance, ln(1 + q/q₀)",
                series,
                legend_below=True,
            )
        )
    data = pd.DataFrame(rows, columns=["model_of", "tested", "empirical_power", "theoretical_power"])
    shown = pd.DataFrame(
        [(a, b, number(c), number(d)) for a, b, c, d in rows],
        columns=["Model of", "Arm tested", "Empirical power", "Theoretical power"],
    )
    caption = (
        f"DD-SIMCA of the baseline features at α = {ALPHA}. As in the paper, power is the share of the other arm that "
        "is accepted, so values near 1 mean alike arms."
    )
    return [
        Table("simca", caption, data, shown),
        Figure("acceptance", "Acceptance plots: eyes under the line are accepted.", panels),
    ], data["empirical_power"].min()
