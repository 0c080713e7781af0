"""The eyes that a model got most wrong, and what it looked at."""

import numpy as np
import pandas as pd

from eyefold.core.cohort import EYE_KEYS, Cohort
from eyefold.core.findings import Figure, Section, Table
from eyefold.studies.cohort_section import class_titles
from eyefold.studies.diagnosis.scores import Scored, places_in
from eyefold.studies.protocol import HeldOut
from eyefold.studies.wording import number

WORST = 8
MEAN_MAP_SCANS = 240


def calls_by_row(main: Scored, cohort: Cohort) -> np.ndarray:
    """The class predicted for each row's eye, in the first repeat."""
    return main.outcomes.calls[0][places_in(main.who, cohort.rows[EYE_KEYS])]


def mistakes_section(main: Scored, cohort: Cohort, held_out: HeldOut | None) -> Section:
    """`held_out` has the image networks, if any. The page numbers cases instead of naming them."""
    outcomes, titles = main.outcomes, class_titles(cohort)
    calls, confidence = outcomes.calls[0], outcomes.risks[0, np.arange(len(outcomes.labels)), outcomes.labels]
    wrong = pd.Series(outcomes.labels)[calls != outcomes.labels]
    if wrong.empty:
        return Section("Worst mistakes", ["No eye was misclassified."])
    # From every class, or the rarer one would fill the list.
    wrong = wrong.iloc[np.argsort(confidence[wrong.index], kind="stable")]
    worst = wrong.groupby(wrong).head(-(-WORST // len(titles))).sort_values(kind="stable").index.to_numpy()
    rows = places_in(cohort.rows, main.who.iloc[worst])
    shown = pd.DataFrame(
        {
            "Case": np.arange(1, len(worst) + 1),
            "Diagnosis": np.array(titles)[outcomes.labels[worst]],
            "Predicted": np.array(titles)[calls[worst]],
            "Probability given to the diagnosis": [number(value) for value in confidence[worst]],
        }
    )
    key = pd.concat([shown, cohort.rows.loc[rows, ["item", *EYE_KEYS]].reset_index(drop=True)], axis=1)
    blocks: list[Table | Figure] = []
    if held_out is None:
        key = pd.concat([key, cohort.columns.loc[rows, list(cohort.features)].reset_index(drop=True)], axis=1)
        blocks.append(Table("worst_mistakes", "The most confident mistakes in each class.", shown))
    else:
        from eyefold.studies.diagnosis.heatmaps import heatmaps, restricted

        found = heatmaps(restricted(held_out, rows), calls[worst])
        panels = [
            found.picture(i, f"Case {case}: {truth}\ncalled {call}")
            for i, (case, truth, call, _) in enumerate(shown.to_numpy())
        ]
        caption = (
            "The most confident mistakes in each class: the eye's first scan, with Grad-CAM for the class that was "
            "wrongly predicted."
        )
        blocks.append(Figure("worst_mistakes", caption, panels, 4 if len(panels) > 6 else 3, shown))
    return Section(
        "Worst mistakes",
        [
            *blocks,
            Table("worst_mistakes_key", "These cases are worth checking against the records.", key, private=True),
        ],
    )


def heatmap_section(main: Scored, held_out: HeldOut) -> Section:
    from eyefold.studies.diagnosis import heatmaps

    rows = heatmaps.sample_per_class(held_out.cohort, MEAN_MAP_SCANS)
    sample = heatmaps.restricted(held_out, rows)
    labels = sample.cohort.labels
    found = heatmaps.heatmaps(sample, labels)
    right = calls_by_row(main, held_out.cohort)[rows] == labels
    caption = "Grad-CAM for the diagnosis, on scans drawn at random from eyes that were classified correctly."
    examples = [heatmaps.examples_figure(found, labels, right, caption)] if right.any() else []
    return Section(
        "Heatmaps",
        [heatmaps.mean_figure(found, labels, "that class"), *examples, heatmaps.randomisation_table(sample, found)],
    )
