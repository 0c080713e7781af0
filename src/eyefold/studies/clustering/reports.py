"""The clustering study's findings: on its own cohort, on a new one, and for `explain`."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.core.errors import EyefoldError, counted, listing
from eyefold.core.findings import Figure, Findings, Section, Table
from eyefold.core.protocols import Predictions
from eyefold.core.validation import validated
from eyefold.engine.clusters import K_MEANS_STARTS, MOST_LINKED, Clusters, MixtureSettings, fit_mixture, named
from eyefold.stats.agreement import adjusted_rand
from eyefold.studies import agreement_tables as agreement
from eyefold.studies.cluster_profiles import profile_blocks
from eyefold.studies.clustering import pictures
from eyefold.studies.clustering.colour_code import colour_calls
from eyefold.studies.clustering.study import Clustering
from eyefold.studies.cohort_section import class_titles, cohort_section, first_cautions, size_of
from eyefold.studies.protocol import MAIN, METHODS, OUT_OF_FOLD, RECORD, Evidence, HeldOut, Opened, ReportSettings
from eyefold.studies.subgroups import field_stages, subgroups
from eyefold.studies.table_study import (
    design_text,
    evaluation_methods,
    shift_section,
    software_text,
    whom_evaluated,
)
from eyefold.studies.wording import number, p_text, sizes_text

CLUSTERINGS = (MAIN, "k_means", "hierarchical")
STABLE = 0.7
Blocks = list[str | Table | Figure]


def training_findings(study: Clustering, evidence: Evidence) -> Findings:
    settings = study.settings
    cohort, model, classes = evidence.cohort, evidence.final, evidence.cohort.classes
    titles = {name: trained.title for name, trained in evidence.trained.items()}
    calls = {name: _own_calls(evidence.trained[name].refitted, cohort) for name in CLUSTERINGS}
    clusters, folds = calls[MAIN]["cluster"].to_numpy(), evidence.trained[MAIN].models
    alike = [adjusted_rand(clusters, each.outputs(cohort)["cluster"].to_numpy()) for each in folds]
    chosen = Counter(f"{each.covariance_model} with {counted(len(each.rule.weights), 'cluster')}" for each in folds)
    stability = pd.DataFrame(
        [(MAIN, "eye", OUT_OF_FOLD, "all", "stability", np.mean(alike), None, None)], columns=RECORD
    )
    headline, metrics = f"In {size_of(cohort)}, model-based clustering {_found(model, clusters)}.", [stability]
    scored: Blocks = []
    held_out: Blocks = [
        f"The folds chose {listing(f'{name} ({count}×)' for name, count in chosen.most_common())}. "
        f"Their clusters agree with the final ones with an adjusted Rand index of {number(min(alike))} to "
        f"{number(max(alike))}."
    ]
    cautions = [*first_cautions(cohort), *_cautions(settings, cohort, model, float(np.mean(alike)))]
    if model.names:
        caption = "Agreement with the diagnosis in the eyes that were clustered, as in the paper."
        scored, table = _scored(calls, titles, cohort, "training", caption, evidence.report)
        by_fold = agreement.by_method(evidence.predictions["eye"].drop(columns="cluster"))
        caption = "Agreement on held-out patients, by clusters found and named without them."
        caption += " The baselines are cut-offs fitted to the labels." * ("best_feature" in by_fold)
        folded = agreement.score_table(by_fold, titles, classes, OUT_OF_FOLD, caption)
        held_out, metrics = [folded, *held_out], [table.data, folded.data, *metrics]
        accuracies = folded.data.query("metric == 'accuracy'").set_index("method")["value"]
        others = ", ".join(f"{titles[name]} {100 * _value(table, name)[0]:.1f}%" for name in CLUSTERINGS[1:])
        headline += (
            f" {_agreed(table, MAIN, 'They')}; {others} (p {p_text(agreement.accuracy_p(calls))} between methods). "
            f"On held-out patients the accuracy was {100 * accuracies[MAIN]:.1f}%"
        )
        headline += (
            f", and that of the best single feature {100 * accuracies['best_feature']:.1f}%."
            if "best_feature" in by_fold
            else "."
        )
        if accuracies[MAIN] <= (
            commonest := cohort.rows["label"][cohort.labels >= 0].value_counts(normalize=True).max()
        ):
            cautions.append(f"Calling every eye by the commonest diagnosis would be as accurate ({commonest:.1%}).")
    profiles, ranked = profile_blocks(cohort, clusters)
    drawn = [pictures.pca_figure(model, cohort, calls, titles)]
    drawn += [pictures.scatter_matrix(cohort, clusters, ranked)] * (len(ranked) > 1)
    drawn += [pictures.dendrogram_figure(evidence.trained["hierarchical"].refitted, cohort)]
    sections = [
        cohort_section(cohort),
        Section("Agreement with the diagnosis", scored),
        Section("Held-out patients", held_out),
        Section("Choice of mixture", pictures.bic_blocks(settings, model)),
        Section("The clusters", [*drawn, *profiles, *pictures.uncertainty_blocks(calls[MAIN])]),
        Section(METHODS, _methods(settings, evidence)),
    ]
    return Findings("Clustering of eyes", headline, cautions, sections, cohort.provenance.synthetic, pd.concat(metrics))


def _own_calls(model: Clusters, cohort: Cohort) -> pd.DataFrame:
    """The clusters as fitted. For average linkage these can differ from those that `predict` would give."""
    members = model.members[cohort.first_of_eye]
    frame = model.predict(cohort)["eye"]
    return (
        frame if model.covariance_model else frame.assign(cluster=members + 1, prediction=named(model.names, members))
    )


def _found(model: Clusters, clusters: np.ndarray) -> str:
    sizes = np.bincount(clusters)[1:]
    if len(sizes) == 1:
        return f"found one cluster only ({model.covariance_model})"
    return f"found {len(sizes)} clusters of {sizes_text(sizes)} eyes ({model.covariance_model})"


def _value(table: Table, method: str, metric: str = "accuracy") -> np.ndarray:
    own = table.data[(table.data["method"] == method) & (table.data["metric"] == metric)]
    return own[["value", "low", "high"]].to_numpy(float)[0]


def _agreed(table: Table, method: str, subject: str) -> str:
    rand = f"an adjusted Rand index of {number(_value(table, method, 'ari')[0])}"
    if "accuracy" not in set(table.data["metric"][table.data["method"] == method]):
        return f"{subject} agreed with the diagnosis with {rand}"
    value, low, high = 100 * _value(table, method)
    return f"{subject} agreed with the diagnosis in {value:.1f}% (95% interval {low:.1f} to {high:.1f}), with {rand}"


def _cautions(settings: MixtureSettings, cohort: Cohort, model: Clusters, stability: float) -> list[str]:
    cautions, spreads = [], cohort.columns[model.encoder.columns].std()
    if not settings.scale and spreads.max() > 20 * spreads.min():
        cautions.append(
            f"{spreads.idxmax()} varies {spreads.max() / spreads.min():,.0f} times as much as {spreads.idxmin()}, so "
            "k-means and hierarchical clustering all but ignore the second. model.scale=true standardises the features."
        )
    if stability < STABLE:
        cautions.append(f"The clusters change when some patients are left out (mean Rand index {number(stability)}).")
    if (count := int(model.members.max()) + 1) > 1:
        # BIC counts fellow eyes as independent, so in pure noise they can pass for groups.
        one_each = cohort.take(np.unique(cohort.patients, return_index=True)[1])
        if not fit_mixture(replace(settings, components=(1, count)), one_each, 0).members.any():
            cautions.append(
                "With one eye a patient, one cluster has a better BIC than these, so the data gives no evidence of "
                "separate groups."
            )
    return cautions


def _scored(
    calls: dict[str, pd.DataFrame],
    titles: dict[str, str],
    cohort: Cohort,
    split: str,
    caption: str,
    report: ReportSettings,
) -> tuple[Blocks, Table]:
    """Every method's rows are the cohort's eyes, in order."""
    colours, columns = colour_calls(cohort)
    calls, titles = calls | colours, titles | {name: name for name in colours}
    labelled = {name: frame[frame["prediction"] != ""] if name in colours else frame for name, frame in calls.items()}
    table = agreement.score_table(labelled, titles, cohort.classes, split, caption)
    counts = pd.concat({titles[name]: pd.crosstab(own["prediction"], own["label"]) for name, own in calls.items()})
    spelt = dict(zip(cohort.classes, class_titles(cohort), strict=True))
    counts = (
        counts.reindex(columns=list(spelt)).fillna(0).astype(int).rename(index=spelt | {"": "(no call)"}, columns=spelt)
    )
    blocks: Blocks = [table]
    if (calls[MAIN]["prediction"] == "").all():
        return blocks, table
    blocks += [Table(f"counts_{split}", "Eyes by call and diagnosis.", counts.reset_index(names=["Method", "Called"]))]
    blocks += [agreement.tests_table(calls, titles, split)]
    eyes, md = cohort.take(cohort.first_of_eye), cohort.provenance.roles.get("md")
    if md and len(cohort.classes) == 2:
        stages = field_stages(eyes.columns[md]).where(eyes.labels == 1).rename("Stage")
        caption = f"Sensitivity (%) by stage, from {md} with the limits of Mills et al."
        blocks.append(agreement.group_table("stages", caption, calls, titles, stages))
    for place, name in enumerate(report.by, 1):
        caption = f"Accuracy (%) by {name}."
        blocks.append(agreement.group_table(f"subgroups{place}", caption, calls, titles, subgroups(eyes, name)))
    if colours:
        read = "; ".join(f"{name} from {listing(own, 14)}" for name, own in columns.items())
        blocks += [
            f"Any yellow or red sector makes a colour code abnormal: {read}.",
            pictures.venn_figure(calls[MAIN], colours, cohort),
        ]
    return blocks, table


def _methods(settings: MixtureSettings, evidence: Evidence) -> list[str]:
    cohort = evidence.cohort
    features = (
        f"{counted(len(cohort.features), 'feature')}, {'standardised' if settings.scale else 'in their own units'}"
    )
    sampled = f" (of {MOST_LINKED:,} evenly spaced rows)" * (len(cohort) > MOST_LINKED)
    naming = (
        f"Diagnoses played no part in clustering or in the folds. {agreement.naming_text(cohort.classes)} "
        "Accuracies were compared by a paired score test on patients' sums. "
    )
    return [
        design_text(evidence),
        f"Complete rows were clustered on {features}. Gaussian mixtures of {listing(settings.components, 20)} "
        f"components and {counted(len(settings.covariances), 'covariance model')} (Celeux and Govaert) were fitted by "
        "EM, started from model-based agglomeration, and the one with the highest BIC was kept. For comparison, "
        f"{settings.comparator_clusters} clusters were found by k-means with {K_MEANS_STARTS} random starts and by "
        f"average-linkage clustering{sampled} on Euclidean distance; there, a new eye joins the cluster whose members "
        "are nearest in mean squared distance.",
        naming * bool(cohort.classes) + software_text(),
    ]


def validation_findings(
    run: Opened, scored: HeldOut, predictions: Predictions, report: ReportSettings, external: bool
) -> Findings:
    cohort, frozen, summary = scored.cohort, scored.parts[0][1], run.record["summary"]
    settings, (split, whom) = validated(MixtureSettings, summary["settings"]), whom_evaluated(cohort, external)
    calls = agreement.by_method(predictions["eye"].drop(columns=["repeat", "fold"]))
    titles = {name: f"{title}, frozen" for name, title in summary["titles"].items()} | {
        "refit": "model-based clustering, refitted"
    }
    differences, cautions = shift_section(run, scored, external)
    headline, refitted = f"In {whom}, the frozen model {_found(frozen, calls[MAIN]['cluster'].to_numpy())}.", []
    try:
        # The refit is named after the frozen model's calls, so the new diagnoses stay unseen.
        guessed = calls[MAIN]["prediction"].to_numpy()[cohort.eyes]
        names = tuple(dict.fromkeys(filter(None, frozen.names)))
        refit = fit_mixture(settings, replace(cohort, classes=names, rows=cohort.rows.assign(label=guessed)), 0)
    except EyefoldError as error:
        cautions.append(f"There is no refit. {str(error).splitlines()[0]}")
    else:
        calls = {MAIN: calls[MAIN], "refit": refit.predict(cohort)["eye"]} | calls
        alike = adjusted_rand(*(calls[name]["cluster"].to_numpy() for name in (MAIN, "refit")))
        refitted = [
            "Fitted again on these eyes, model-based clustering "
            f"{_found(refit, calls['refit']['cluster'].to_numpy())}. They agree with the frozen model's with an "
            f"adjusted Rand index of {number(alike)}.",
            *pictures.bic_blocks(settings, refit),
            Table("refit", "Every eye's cluster in the refit was saved.", calls["refit"], private=True),
        ]
    blocks: Blocks = []
    metrics = pd.DataFrame(columns=RECORD)
    if (cohort.labels >= 0).any():
        caption = "Agreement with the diagnosis. Only frozen models test what was learnt; the refit tests the method."
        blocks, table = _scored(calls, titles, cohort, split, caption, report)
        headline, metrics = f"In {whom}, {_agreed(table, MAIN, 'the frozen model')}.", table.data
        headline += f" {_agreed(table, 'refit', 'A refit on these eyes')}." if refitted else ""
    elif refitted:
        headline += f" {refitted[0]}"
    drawn = pictures.pca_figure(
        frozen, cohort, {name: calls[name] for name in (MAIN, "refit") if name in calls}, titles
    )
    method = (
        "The frozen models were applied unchanged, with the cluster names from training. The mixture was also chosen "
        "and fitted again on the new eyes, and its clusters were named after the frozen model's calls."
    )
    sections = [
        cohort_section(cohort),
        differences,
        Section("Agreement with the diagnosis", blocks),
        Section("The refit", refitted),
        Section("The clusters", [drawn, *pictures.uncertainty_blocks(calls[MAIN])]),
        evaluation_methods(run, method),
    ]
    return Findings("Validation of the clusters", headline, cautions, sections, cohort.provenance.synthetic, metrics)


def explanation_findings(run: Opened, held_out: HeldOut, target: str | None) -> Findings:
    model, cohort = run.final(), held_out.cohort
    calls = model.predict(cohort)["eye"]
    blocks, ranked = profile_blocks(cohort, calls["cluster"].to_numpy())
    headline = f"In {size_of(cohort)}, the final model's clusters differ most in {listing(ranked[:3])}."
    sections = [Section("The clusters", [*blocks, *pictures.uncertainty_blocks(calls)])]
    return Findings("What sets the clusters apart", headline, [], sections, cohort.provenance.synthetic)
