"""The treatment study's findings: on its own trial, on a new one, and for `explain`."""

import numpy as np
import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.core.errors import counted, listing
from eyefold.core.findings import Estimates, Figure, Findings, Plot, Section, Series, Swarm, Table
from eyefold.core.protocols import Predictions
from eyefold.engine.arm_choice import NONE, REASONS, TEST_LEVEL, ArmChoice, ChoiceSettings, outcome_of
from eyefold.engine.table_model import who
from eyefold.estimators.indicator import FISHER_P
from eyefold.studies.cohort_section import class_titles, cohort_section, first_cautions, size_of
from eyefold.studies.protocol import MAIN, METHODS, OUT_OF_FOLD, RECORD, Evidence, HeldOut, Opened, ReportSettings
from eyefold.studies.table_study import (
    design_text,
    evaluation_methods,
    shift_section,
    software_text,
    whom_evaluated,
)
from eyefold.studies.treatment import groups, outcomes
from eyefold.studies.treatment.names import outcome_title
from eyefold.studies.treatment.study import Treatment
from eyefold.studies.wording import figures, number, p_text

RANDOMISED = "A difference between arms is an effect of treatment only if the arms were assigned at random."
MOST_DRAWN = 15


def training_findings(study: Treatment, evidence: Evidence) -> Findings:
    settings = study.settings
    cohort, model, titles = evidence.cohort, evidence.final, class_titles(evidence.cohort)
    calls, held_out = model.predict(cohort)["eye"], evidence.predictions["eye"]
    means = [_arm_means(cohort.take(split.train), cohort.take(split.test)) for split in evidence.trained[MAIN].splits]
    errors = outcomes.error_table(held_out, np.concatenate(means), cohort, OUT_OF_FOLD, "Error on held-out patients.")
    (simca, alike), dropouts = groups.simca_blocks(model, cohort), groups.dropout_table(cohort)
    average, by_patient = (p < TEST_LEVEL for p in model.p_values)
    evidence_text = (
        f"{outcome_title(cohort)} ({'higher' if model.sign > 0 else 'lower'} is better) was "
        f"{figures(abs(model.effect))} {'higher' if model.effect > 0 else 'lower'} on average with {titles[0]} than "
        f"with {titles[1]} (p {p_text(model.p_values[0])}), and there was {'' if by_patient else 'no clear '}evidence "
        f"that the difference depends on the patient (p {p_text(model.p_values[1])})."
    )
    verdict = (
        _counts(calls, cohort)
        if any(model.allowed)
        else f"Neither test reaches p < {TEST_LEVEL}, so nothing is recommended."
    )
    cautions = [*first_cautions(cohort), *[RANDOMISED] * any(model.allowed)]
    if not (average or by_patient or settings.cautious):
        cautions.append(
            "The arms were not shown to differ, so these recommendations may all be chance. model.cautious=true "
            "withholds them."
        )
    if alike < 0.75:
        cautions.append(
            f"The arms differ at baseline: DD-SIMCA of one accepts only {alike:.0%} of the other, so predictions "
            "under the other treatment extrapolate."
        )
    if (lost := dropouts.data["Dropouts"].sum()) > 0.1 * (lost + len(cohort)):
        cautions.append(
            f"{lost:,} rows have no outcome. If dropping out depends on the outcome, the comparison is biased."
        )
    odd = Table(
        "outliers",
        "The outliers were left out of the regressions, but not of the tests.",
        who(cohort, "item")[model.outliers],
        private=True,
    )
    tests = pd.DataFrame(
        [
            (MAIN, "eye", "training", "arms", name, value, None, None)
            for name, value in zip(
                ("effect", "p_average", "p_by_patient"), (model.effect, *model.p_values), strict=True
            )
        ],
        columns=RECORD,
    )
    sections = [
        Section("Who was studied", [*cohort_section(cohort).blocks, dropouts]),
        Section("Before and after", groups.before_after_tables(cohort)),
        Section("Are the arms alike?", simca),
        Section(
            "Predicted outcomes",
            [
                outcomes.model_table(model, cohort, errors),
                *[odd] * bool(model.outliers.any()),
                errors,
                outcomes.other_arm_figure(model, calls, cohort),
            ],
        ),
        Section(
            "Choice of treatment",
            [
                *_indicator_blocks(model, calls, titles),
                outcomes.recommendation_table(
                    held_out, cohort, "Recommendations for held-out patients, by rules made without them."
                ),
                Table("eyes", "The final model's predictions for every eye were saved.", calls, private=True),
            ],
        ),
        Section(METHODS, _methods(settings, evidence)),
    ]
    headline = f"In {size_of(cohort)}, {evidence_text} {verdict}"
    return Findings(
        f"{titles[0]} or {titles[1]}",
        headline,
        cautions,
        sections,
        cohort.provenance.synthetic,
        pd.concat([errors.data, tests]),
    )


def _arm_means(training: Cohort, scored: Cohort) -> np.ndarray:
    means = pd.Series(outcome_of(training)).groupby(training.labels[training.first_of_eye]).mean()
    return means[scored.labels[scored.first_of_eye]].to_numpy()


def _counts(calls: pd.DataFrame, cohort: Cohort) -> str:
    first, second, none = (int((calls["recommendation"] == name).sum()) for name in (*cohort.classes, NONE))
    titles = class_titles(cohort)
    return (
        f"The rule recommends {titles[0]} for {counted(first, 'eye')}, {titles[1]} for {second:,}, and neither for "
        f"{none:,}."
    )


def _formula(model: ArmChoice, short: bool) -> str:
    constant, slopes = model.formula(short)
    terms = [
        (term.name if term.value is None else f"[{term.name}]", slope)
        for term, slope in zip(model.encoder.terms, slopes, strict=True)
        if slope
    ]
    return f"{constant:.5g}".replace("-", "−") + "".join(
        f" {'−' if slope < 0 else '+'} {abs(slope):.5g} × {name}" for name, slope in terms
    )


def _indicator_blocks(model: ArmChoice, calls: pd.DataFrame, titles: list[str]) -> list[str | Figure | Table]:
    full, short, grey = calls["full_indicator"].to_numpy(), calls["short_indicator"].to_numpy(), model.grey_zone
    ends = np.array([min(full.min(), short.min(), -grey), max(full.max(), short.max(), grey)])
    called = [(calls["recommendation"] == name).to_numpy() for name in (*model.arms, NONE)]
    series = [
        Series(ends, ends, colour=6),
        *(
            Series(ends, ends + 2 * side * model.short_error, "± 2 errors" * (side > 0), 6, "dashed")
            for side in (-1, 1)
        ),
        *(Series(ends, np.array([side * grey] * 2), "Grey zone" * (side > 0), None) for side in (-1, 1)),
        *(
            Series(full[rows], short[rows], title, colour, "cloud")
            for rows, title, colour in zip(called, (*titles, "None"), (0, 1, None), strict=True)
            if rows.any()
        ),
    ]
    with np.errstate(all="ignore"):
        r = float(np.corrcoef(full, short)[0, 1])
    caption = (
        f"The short against the full indicator, coloured by recommendation. They correlate at {number(r)} and have "
        f"the same sign in {np.mean(full * short > 0):.0%} of eyes; the error of using the short one is "
        f"{figures(model.short_error)}."
    )
    data = pd.DataFrame(
        {"term": ["(constant)", *(term.name for term in model.encoder.terms)]}
        | {name: np.append(*model.formula(name == "short")) for name in ("short", "full")}
    )
    if not any(model.allowed):
        rule = "The indicators are given for the record only: the arms were not shown to differ."
    elif all(model.allowed):
        rule = (
            f"Above {figures(grey)}, {titles[0]} is recommended, and below −{figures(grey)}, {titles[1]}. Between "
            "them lies the grey zone."
        )
    else:
        place = model.allowed.index(True)
        rule = (
            f"Only an average difference was shown, so only {titles[place]} is recommended, and only "
            f"{('above ', 'below −')[place]}{figures(grey)}."
        )
    return [
        f"An indicator is the advantage of {titles[0]} over {titles[1]}, in the outcome's units. {rule}",
        f"Short indicator = {_formula(model, True)}",
        f"Full indicator = {_formula(model, False)}",
        "Features are in their columns' own units, and a bracket is 1 if true and 0 if not.",
        Figure(
            "indicators", caption, [Plot("", "Full indicator", "Short indicator", series, legend_below=True)], 1, data
        ),
    ]


def _methods(settings: ChoiceSettings, evidence: Evidence) -> list[str]:
    cohort, model = evidence.cohort, evidence.final
    size = (
        counted(settings.components, "component")
        if settings.components
        else "the number of components chosen by cross-validation"
    )
    screened = (
        ", on all features or, if that cross-validated clearly better, on the few closest to the outcome"
        * settings.screen
    )
    caution = (
        f"Nothing was recommended unless one of two score tests gave p < {TEST_LEVEL}: of the adjusted average "
        "difference, and of the strongest interaction of arm with any feature or leading component, both by flipping "
        "the signs of patients' parts. With only the first, only the arm that was better on average could be "
        "recommended. Elimination also stopped before the short indicator's error passed the full one's standard "
        "error, and the grey zone is 1.96 times the two combined."
        if settings.cautious
        else "The grey zone is the error of using the short indicator for the full one. No test was required."
    )
    return [
        design_text(evidence),
        f"In each arm, {outcome_title(cohort)} was regressed on principal components of "
        f"{counted(len(cohort.features), 'baseline feature')}, standardised over both arms with medians for missing "
        f"values, with {size}{screened}. Outliers were found by their total distance and left out. The full indicator "
        "is the difference between the two regressions. Features were eliminated while Fisher's test (p = "
        f"{FISHER_P}) found no rise in either arm's calibration or cross-validation error, and the short indicator is "
        f"the least-squares fit of the full one on the {len(model.short_columns)} left.",
        "The interval for a difference is a 95% prediction interval for one patient, from both arms' errors.",
        f"{caution} No arm is recommended if the two indicators differ in sign, or for a patient beyond the DD-SIMCA "
        "outlier limit of the whole cohort, with a value far outside its range, or lacking a feature of the short "
        f"indicator. {software_text()}",
    ]


def validation_findings(
    run: Opened, scored: HeldOut, predictions: Predictions, report: ReportSettings, external: bool
) -> Findings:
    cohort, model, calls = scored.cohort, scored.parts[0][1], predictions["eye"]
    (split, whom), (differences, cautions) = whom_evaluated(cohort, external), shift_section(run, scored, external)
    means = calls["arm"].map(run.predictions["eye"].groupby("arm")["outcome"].mean()).to_numpy()
    errors = outcomes.error_table(calls, means, cohort, split, "Error of the frozen regressions.")
    rmse = errors.data.query("target == 'all' and metric == 'rmse'")["value"].to_numpy()
    headline = (
        f"In {whom}, {outcome_title(cohort)} was predicted with an RMSE of {figures(rmse[0])}, against "
        f"{figures(rmse[1])} for each arm's mean. {_counts(calls, cohort)}"
    )
    sections = [
        Section("Who was studied", [*cohort_section(cohort).blocks, groups.dropout_table(cohort)]),
        differences,
        Section("Predicted outcomes", [errors, outcomes.other_arm_figure(model, calls, cohort)]),
        Section(
            "Choice of treatment", [outcomes.recommendation_table(calls, cohort, "The frozen rule's recommendations.")]
        ),
        evaluation_methods(run, "The regressions, indicators and grey zone were applied unchanged."),
    ]
    return Findings(
        "Validation of the choice of treatment",
        headline,
        [*cautions, RANDOMISED],
        sections,
        cohort.provenance.synthetic,
        errors.data,
    )


def explanation_findings(run: Opened, held_out: HeldOut, target: str | None) -> Findings:
    """The short indicator is linear, so each term's part in it is exact."""
    model, cohort = run.final(), held_out.cohort
    inputs, calls, used = model.inputs(cohort), model.predict(cohort)["eye"], model.short_slopes != 0
    parts = pd.DataFrame(inputs * model.short_slopes, columns=[term.name for term in model.encoder.terms]).loc[:, used]
    top, label = (
        list(parts.abs().mean().nlargest(MOST_DRAWN).index),
        f"Part in the advantage of {run.record['summary']['arms'][0]}",
    )
    shades = pd.DataFrame(inputs[:, used], columns=parts.columns)[top].rank(pct=True).to_numpy()
    panel = (
        Swarm("", label, top, parts[top].to_numpy(), shades)
        if len(parts) > 1
        else Estimates("", label, top, parts[top].to_numpy()[0], reference=0)
    )
    reasons = listing(f"{reason} ({count:,})" for reason in REASONS[1:] if (count := (calls["reason"] == reason).sum()))
    blocks: list[str | Figure | Table] = [
        Figure(
            "parts",
            f"Each feature's part in the short indicator, which is {figures(model.short_intercept)} for the average "
            "patient.",
            [panel],
            1,
        ),
        *[f"Reasons for recommending neither arm: {reasons}."] * bool(reasons),
        Table("parts", "Every eye's parts were saved.", calls.join(parts.add_prefix("part_")), private=True),
    ]
    headline = f"In {size_of(cohort)}, the short indicator is moved most by {listing(top[:3])}."
    return Findings(
        "What moves the choice of treatment",
        headline,
        [RANDOMISED],
        [Section("The short indicator", blocks)],
        cohort.provenance.synthetic,
    )
