"""The findings of `eyefold evaluate`."""

import numpy as np

from eyefold.core.errors import listing
from eyefold.core.findings import Findings, Section
from eyefold.core.protocols import Predictions
from eyefold.studies.cohort_section import class_titles, cohort_section, first_cautions, size_of
from eyefold.studies.diagnosis.assessment import assess
from eyefold.studies.diagnosis.confounders import data_cautions
from eyefold.studies.diagnosis.methods_text import checklist_section, resampling_text
from eyefold.studies.diagnosis.mistakes import heatmap_section, mistakes_section
from eyefold.studies.diagnosis.performance import FROZEN_INTERVALS, result_cautions
from eyefold.studies.diagnosis.scores import score_all
from eyefold.studies.diagnosis.table_models import flags, has_network
from eyefold.studies.profiles import shift_table
from eyefold.studies.protocol import MAIN, HeldOut, Opened, ReportSettings
from eyefold.studies.wording import capitalised, number


def validation_findings(
    run: Opened, scored: HeldOut, predictions: Predictions, report: ReportSettings, external: bool
) -> Findings:
    cohort, model, summary = scored.cohort, scored.parts[0][1], run.record["summary"]
    titles = summary["titles"] | {MAIN: summary["titles"][summary["method"]].removesuffix(" split by patient")}
    levels = score_all(predictions, {name: titles[name] for name in predictions["eye"]["method"].unique()})
    which = "an external cohort" if external else "the reserved patients"
    assessment = assess(
        levels, cohort, report, "external" if external else "reserved", FROZEN_INTERVALS, f"{which} ({size_of(cohort)})"
    )
    main, networks = levels["eye"][0], scored if has_network(model) else None
    differences, notable = shift_table(summary["profile"], cohort)
    cautions = [*first_cautions(cohort), *data_cautions(cohort), *result_cautions(main)]
    if notable and external:
        cautions.append(f"This cohort differs from the training data in {listing(notable)}.")
    if (flagged := flags(model, cohort)) is not None and (
        count := int(flagged.str.contains("far outside|never saw").sum())
    ):
        cautions.append(
            f"{count:,} of {len(flagged):,} eyes have values unlike any in training; `eyefold predict` flags them."
        )
    if summary["synthetic"] and not cohort.provenance.synthetic:
        cautions.append("The model was trained on synthetic data.")
    checked = (
        "by their ids and for identical data"
        if cohort.provenance.patients_known
        else "only for identical data, since there were no ids"
    )
    frozen = "The final model and its calibration" + (
        f" and threshold ({number(summary['threshold'])})" if summary["threshold"] is not None else ""
    )
    methods = (
        f"{frozen} were applied unchanged to {which}. Patients were checked against the training data {checked}. "
        f"{resampling_text(cohort)}"
    )
    sections = [
        cohort_section(cohort),
        Section(
            "How the cohorts differ",
            [
                f"In cross-validation, the AUC was {number(summary['performance']['auc']['value'] or np.nan)}.",
                differences,
            ],
        ),
        *assessment.sections,
        mistakes_section(main, cohort, networks),
        *([heatmap_section(main, networks)] if networks else []),
        Section("Methods", [methods, "The model was developed as follows.", *summary["methods"]]),
        checklist_section(),
    ]
    title = f"{capitalised(' versus '.join(reversed(class_titles(cohort))))}: {titles[MAIN]} on {which}"
    return Findings(title, assessment.headline, cautions, sections, cohort.provenance.synthetic, assessment.metrics)
