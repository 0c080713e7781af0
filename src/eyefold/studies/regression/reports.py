"""The regression study's findings, on its own cohort and on a new one."""

from collections import Counter

import numpy as np
import pandas as pd
from scipy.special import stdtr

from eyefold.core.cohort import Cohort
from eyefold.core.errors import EyefoldError, counted, listing, suggestion
from eyefold.core.findings import Figure, Findings, Matrix, Section
from eyefold.core.protocols import Predictions
from eyefold.engine.regressor import COVERAGE, INNER_FOLDS, MOST_CORRELATED, RegressorSettings
from eyefold.engine.tuning import Search
from eyefold.studies.cohort_section import cohort_section, first_cautions, size_of
from eyefold.studies.protocol import MAIN, METHODS, OUT_OF_FOLD, RESERVED, Evidence, HeldOut, Opened, ReportSettings
from eyefold.studies.regression.explanations import MOST_CASES, case_blocks, summary_blocks
from eyefold.studies.regression.performance import assess
from eyefold.studies.regression.study import REDUCED, Regression
from eyefold.studies.table_study import (
    design_text,
    evaluation_methods,
    shift_section,
    software_text,
    whom_evaluated,
)
from eyefold.studies.tuning_section import tuning_section

MOST_CORRELATED_ROWS = 30


def training_findings(study: Regression, evidence: Evidence) -> Findings:
    settings, search = study.settings, study.search
    cohort, titles = evidence.cohort, {name: trained.title for name, trained in evidence.trained.items()}
    whom = f"{size_of(cohort)}, cross-validated{' by patient' * cohort.provenance.patients_known}"
    assessment = assess(evidence.predictions["eye"], titles, cohort, evidence.report, OUT_OF_FOLD, whom)
    explained, note = (
        evidence.held_out(REDUCED if REDUCED in titles else MAIN),
        f"No two features correlate above {MOST_CORRELATED}.",
    )
    if REDUCED in titles:
        dropped = Counter(
            name for _, model in explained.parts for name in cohort.features if name not in model.encoder.columns
        )
        note = (
            f"These models were fitted without one of each pair of features correlated above {MOST_CORRELATED}: "
            f"{listing((f'{name} ({count} folds)' for name, count in dropped.most_common()), 20)}."
        )
    reserved = any(each.reason == RESERVED for each in cohort.provenance.exclusions)
    sections = [
        cohort_section(cohort),
        *assessment.sections,
        Section("Correlations", _correlations(cohort)),
        Section("What was learnt", summary_blocks(explained, cohort.targets, note)[0]),
        Section(
            "One eye",
            [
                "An eye drawn at random; `eyefold explain` draws any other.",
                *case_blocks(evidence.held_out(MAIN), np.random.default_rng(0).choice(len(cohort.first_of_eye), 1)),
            ],
        ),
        *([tuning_section(search, evidence.folder, "R²")] if search else []),
        Section(METHODS, _methods(settings, search, evidence)),
    ]
    headline = assessment.headline + " `eyefold evaluate` scores the reserved patients." * reserved
    cautions = [*first_cautions(cohort), *assessment.cautions]
    return Findings(
        f"Prediction of {listing(cohort.targets, 3)}",
        headline,
        cautions,
        sections,
        cohort.provenance.synthetic,
        assessment.metrics,
    )


def _correlations(cohort: Cohort) -> list[Figure]:
    """Fellow eyes are not independent, so the p values count each patient once."""
    if not (features := [name for name in cohort.features if cohort.columns[name].dtype == float]):
        return []
    values, targets = cohort.columns[features], cohort.columns[list(cohort.targets)]
    with np.errstate(all="ignore"):
        r = pd.DataFrame({name: values.corrwith(cells) for name, cells in targets.items()}).dropna()
        freedom = (values[r.index].notna().groupby(cohort.patients).any().sum().to_numpy() - 2)[:, None]
        p = 2 * stdtr(freedom, -r.abs() * np.sqrt(freedom / (1 - r**2)))
    shown = r.index[r.abs().max(axis=1).rank(ascending=False, method="first") <= MOST_CORRELATED_ROWS]
    panels = [Matrix("Pearson's r", "", "", r.loc[shown], "correlations"), Matrix("p", "", "", p.loc[shown], "p")]
    caption = (
        "Correlations of the features with the targets. The p values count patients rather than eyes, and are not "
        "corrected for their number."
    )
    return [
        Figure(
            "correlations",
            caption,
            panels,
            2,
            pd.concat({"r": r.stack(), "p": p.stack()}, axis=1).reset_index(names=["feature", "target"]),
        )
    ]


def _methods(settings: RegressorSettings, search: Search | None, evidence: Evidence) -> list[str]:
    cohort, trees = evidence.cohort, f"{settings.trees} trees of depth {settings.depth}, learning rate {settings.lr:g}"
    model = f"a gradient boosting model for each target ({trees})"
    if settings.kind == "ridge_boosting":
        kept = len(evidence.final.trees.roots) if evidence.final.trees else 0
        model = (
            "ridge regression, followed by gradient boosting of its residuals with trees shared between the targets "
            f"(up to {trees}, a random part of the eyes for each tree). The inner folds chose the number of trees; "
            f"the final model has {kept}"
        )
    tuned = (
        f" Those values were only the start of a search of {search.trials} trials inside each training part, for the "
        "best mean R²."
        if search
        else ""
    )
    return [
        design_text(evidence),
        f"{counted(len(cohort.targets), 'target')} {'was' if len(cohort.targets) == 1 else 'were'} predicted from "
        f"{counted(len(cohort.features), 'feature')}, none of them a target. Missing features were filled with the "
        f"median or the commonest category, and numbers were standardised. The model was {model}.{tuned} Each "
        f"{COVERAGE:.0%} interval is the prediction ± the conformal quantile of absolute errors in "
        f"up to {INNER_FOLDS} inner folds by patient. It holds on average over eyes like these, not for every kind "
        "of eye.",
        "The baseline was ridge regression, with its penalty chosen by leaving one eye out. SHAP values are TreeSHAP "
        "for trees and exact for linear terms. Intervals for metrics are expanded percentiles of bootstrap resamples "
        f"of patients. {software_text()}",
    ]


def validation_findings(
    run: Opened, scored: HeldOut, predictions: Predictions, report: ReportSettings, external: bool
) -> Findings:
    cohort = scored.cohort
    (split, whom), (differences, cautions) = whom_evaluated(cohort, external), shift_section(run, scored, external)
    assessment = assess(predictions["eye"], run.record["summary"]["titles"], cohort, report, split, whom)
    method = evaluation_methods(run, "The final model and its intervals were applied unchanged.")
    sections = [cohort_section(cohort), differences, *assessment.sections, method]
    title = f"Validation of the prediction of {listing(cohort.targets, 3)}"
    return Findings(
        title,
        assessment.headline,
        cautions + assessment.cautions,
        sections,
        cohort.provenance.synthetic,
        assessment.metrics,
    )


def explanation_findings(run: Opened, held_out: HeldOut, target: str | None) -> Findings:
    cohort, targets = held_out.cohort, held_out.parts[0][1].targets
    if target and target not in targets:
        raise EyefoldError(f"target={target} is not one of the model's targets.\n{suggestion(target, targets)}")
    count = len(cohort.first_of_eye)
    blocks, ranked = summary_blocks(
        held_out, (target,) if target else targets, "Correlated features share their credit."
    )
    more = [f"These are the first {MOST_CASES} eyes; data.where chooses others."] * (count > MOST_CASES)
    sections = [
        Section("Single eyes", [*more, *case_blocks(held_out, np.arange(min(count, MOST_CASES)), target)]),
        Section("SHAP values", blocks if count > MOST_CASES else blocks[1:]),
    ]
    headline = f"In {size_of(cohort)}, the features that move the predictions most are {listing(ranked[:3])}."
    caution = "An explanation shows what a model responds to. It does not show that the model is right."
    return Findings("What moves the predictions", headline, [caution], sections, cohort.provenance.synthetic)
