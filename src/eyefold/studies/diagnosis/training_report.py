"""The findings of a cross-validated diagnosis run."""

from typing import Any

from eyefold.core.findings import Figure, Findings, Section, Table
from eyefold.networks.settings import LogisticSettings
from eyefold.studies.cohort_section import class_titles, cohort_section, first_cautions, size_of
from eyefold.studies.diagnosis import table_models
from eyefold.studies.diagnosis.assessment import assess, is_baseline
from eyefold.studies.diagnosis.candidates import Plan
from eyefold.studies.diagnosis.confounders import data_cautions
from eyefold.studies.diagnosis.curves import learning_figure
from eyefold.studies.diagnosis.methods_text import checklist_section, methods_paragraphs
from eyefold.studies.diagnosis.mistakes import calls_by_row, heatmap_section, mistakes_section
from eyefold.studies.diagnosis.performance import (
    CROSS_VALIDATED_INTERVALS,
    baseline_sentence,
    result_cautions,
    result_sentence,
)
from eyefold.studies.diagnosis.scores import Scored, score_all
from eyefold.studies.protocol import BY_PATIENT, MAIN, METHODS, OUT_OF_FOLD, Evidence, HeldOut
from eyefold.studies.summary import summary_of
from eyefold.studies.tuning_section import tuning_section
from eyefold.studies.wording import capitalised, number


def training_findings(plan: Plan, evidence: Evidence) -> Findings:
    cohort, titles = evidence.cohort, class_titles(evidence.cohort)
    levels = score_all(evidence.predictions, {name: trained.title for name, trained in evidence.trained.items()})
    eyes = {method.name: method for method in levels["eye"]}
    whom = f"{size_of(cohort)}, cross-validated" + " by patient" * (
        cohort.provenance.patients_known and evidence.cv.by == "patient"
    )
    assessment = assess(levels, cohort, evidence.report, OUT_OF_FOLD, CROSS_VALIDATED_INTERVALS, whom)
    honest, headline, cautions = eyes.get(BY_PATIENT, eyes[MAIN]), assessment.headline, first_cautions(cohort)
    if BY_PATIENT in eyes:
        baselines = list(filter(is_baseline, eyes.values()))
        headline = (
            f"{result_sentence(eyes[MAIN], titles, whom)} {result_sentence(honest, titles, 'the same eyes')} "
            f"{baseline_sentence(honest, baselines)}"
        )
        cautions.append(
            "Splitting by image puts one patient's scans in both training and test data, so that score is too "
            "optimistic. "
            "Only the score by patient says how the model does on new patients; the final model and the heatmaps "
            "come from those folds."
        )
    networks = evidence.held_out(honest.name) if plan.main.takes_images else None
    sections = [
        cohort_section(cohort),
        *assessment.sections,
        Section("What was learnt", _learnt(plan, evidence, honest.name)),
        *([tuning_section(plan.search, evidence.folder)] if plan.search else []),
        mistakes_section(honest, cohort, networks),
        *([_heatmaps(plan, evidence, eyes, honest, networks)] if networks else []),
        Section(METHODS, methods_paragraphs(plan, evidence)),
        checklist_section(),
    ]
    cautions += [*data_cautions(cohort), *result_cautions(honest)]
    title = f"{capitalised(' versus '.join(reversed(titles)))}: {evidence.trained[honest.name].title}"
    return Findings(title, headline, cautions, sections, cohort.provenance.synthetic, assessment.metrics)


def _heatmaps(plan: Plan, evidence: Evidence, eyes: dict[str, Scored], main: Scored, networks: HeldOut) -> Section:
    section = heatmap_section(main, networks)
    if not (others := [name for name, learner in plan.comparators.items() if learner.takes_images]):
        return section
    from eyefold.studies.diagnosis.heatmaps import side_by_side

    models = [
        (eyes[name].title, evidence.held_out(name), calls_by_row(eyes[name], evidence.cohort))
        for name in (*others, main.name)
    ]
    return Section(section.title, [*side_by_side(models), *section.blocks])


def _learnt(plan: Plan, evidence: Evidence, name: str) -> list[str | Figure | Table]:
    cohort, trained, model = evidence.cohort, evidence.trained, plan.main.model
    blocks: list[str | Figure | Table] = []
    if (threshold := evidence.final.threshold()) is not None:
        by_fold = [each.threshold() for each in trained[name].models]
        made = "averages the fold models" if plan.main.takes_images else "was fitted again on all eyes"
        blocks.append(
            f"The final model {made}, and calls {class_titles(cohort)[1]} at a probability of {number(threshold)} "
            "or more. "
            f"The folds' own thresholds, which the results above use, ran from {number(min(by_fold))} to "
            f"{number(max(by_fold))}."
        )
        if "cup_area" in trained:
            blocks.append(table_models.direction_sentence(trained["cup_area"].models, class_titles(cohort)[1]))
    if "best_feature" in trained:
        chosen = table_models.choices(trained["best_feature"].models).most_common()
        blocks.append(
            "The best single feature, chosen in each fold, was "
            f"{', '.join(f'{each} ({count}×)' for each, count in chosen)}."
        )
    if getattr(model, "select", "all") == "paper":
        blocks.append(table_models.selection_table(trained[name].models))
    if isinstance(model, LogisticSettings) and not plan.search:
        fitted_on = cohort if cohort.images is None else cohort.take(cohort.first_of_eye)
        blocks += table_models.odds_ratio_blocks(table_models.table_scorers(evidence.final)[0], fitted_on, model.C)
    elif figure := learning_figure(
        trained[name].curves, "Newton step" if isinstance(model, LogisticSettings) else "Epoch"
    ):
        blocks.append(figure)
    return blocks


def summary(evidence: Evidence, findings: Findings) -> dict[str, Any]:
    method, metrics = BY_PATIENT if BY_PATIENT in evidence.trained else MAIN, findings.metrics
    overall = evidence.cohort.classes[1] if len(evidence.cohort.classes) == 2 else "all"
    own = metrics[
        (metrics[["method", "level", "split", "target"]] == [method, "eye", OUT_OF_FOLD, overall]).all(axis=1)
    ]
    return summary_of(evidence, findings, own, "auc") | {"method": method, "threshold": evidence.final.threshold()}
