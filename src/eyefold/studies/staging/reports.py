"""The staging study's findings: on its own cohort, on a new one, and for `explain`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from eyefold.core.cohort import EYE_KEYS, Cohort
from eyefold.core.errors import counted
from eyefold.core.findings import Figure, Findings, Section, Table
from eyefold.core.protocols import Predictions
from eyefold.engine.cluster_map import FAR, NEIGHBOURS, UNLIKE, ClusterMap, MapSettings, by_severity, first_visits
from eyefold.engine.clusters import cluster_names
from eyefold.engine.table_model import who
from eyefold.estimators import density
from eyefold.studies.agreement_tables import Calls, by_method, naming_text, score_table
from eyefold.studies.cluster_profiles import profile_blocks
from eyefold.studies.cohort_section import class_titles, cohort_section, first_cautions, size_of
from eyefold.studies.protocol import MAIN, METHODS, OUT_OF_FOLD, RECORD, Evidence, HeldOut, Opened, ReportSettings
from eyefold.studies.staging import esi, pictures
from eyefold.studies.staging.structure import NO_STRUCTURE, SEEDS, Stability
from eyefold.studies.staging.study import Staging
from eyefold.studies.table_study import (
    design_text,
    evaluation_methods,
    shift_section,
    software_text,
    whom_evaluated,
)
from eyefold.studies.wording import capitalised, figures, sizes_text

TITLES = {MAIN: "t-SNE and DBSCAN", "optics": "OPTICS on the map", "spherical": "spherical k-means"}
TITLES |= {"best_feature": "best single feature", "age": "age alone"}
MOST_FOR_OPTICS = 5000
Blocks = list[str | Table | Figure]


def training_findings(study: Staging, evidence: Evidence) -> Findings:
    settings = study.settings
    cohort, model, eyes = evidence.cohort, evidence.final, first_visits(evidence.cohort)
    points, count, stability = model.maps[-1], len(model.limits) - 1, Stability.of(settings, evidence)
    own = model.calls(eyes, pd.DataFrame({"cluster": model.members, "map_x": points[:, 0], "map_y": points[:, 1]}))
    others, caution = _comparators(settings, model, eyes, evidence.seed), stability.caution()
    real = not (caution or "").startswith(NO_STRUCTURE)
    headline = (
        f"In {size_of(eyes)}, the map has {count} clusters of {sizes_text(np.bincount(model.members)[1:])} eyes, of "
        f"which {len(stability.stable)} are stable; it leaves {counted(int((model.members == 0).sum()), 'eye')} in "
        "none."
        if real
        else f"{NO_STRUCTURE} in {size_of(eyes)}."
    )
    # One cloud agrees perfectly with itself, and must not win a leaderboard for that.
    record = (MAIN, "eye", "training", "all", "stability", stability.rands["ari"].mean() * (count > 1), None, None)
    metrics, scored = [pd.DataFrame([record], columns=RECORD)], []
    if model.names:
        held_out = by_method(evidence.predictions["eye"].merge(who(eyes), on=EYE_KEYS).drop(columns="cluster"))
        scored = [
            _scores({MAIN: own} | others, eyes, "training", "On the eyes that were clustered, as in the paper."),
            _scores(held_out, eyes, OUT_OF_FOLD, "On held-out patients, placed on maps made without them."),
        ]
        metrics += [table.data for table in scored]
        headline += _accuracy_sentence(scored[1], eyes, "On held-out patients") * real
    compared = [
        pictures.cluster_plot(
            capitalised(TITLES[name]), each[["map_x", "map_y"]].to_numpy(), each["cluster"].to_numpy()
        )
        for name, each in others.items()
    ]
    on_map = pictures.map_figure(
        points, model.members, eyes, f"The t-SNE map. Clusters are ordered by {model.ordered_by}."
    )
    sections = [
        cohort_section(cohort),
        Section(
            "The map",
            [on_map, _cross_table(own, eyes), Table("eyes", "Every eye's place was saved.", own, private=True)],
        ),
        Section("Stability", [stability.table()]),
        Section("Agreement", scored),
        Section("Comparators", [Figure("comparators", "The comparators' clusters, drawn on the same map.", compared)]),
        Section("What sets the clusters apart", profile_blocks(eyes, model.members)[0] if count > 1 else []),
        Section(
            "Over visits",
            pictures.path_blocks(model, cohort, model.predict(cohort)["eye"]) if len(eyes) < len(cohort) else [],
        ),
        Section(
            "How the map was made",
            [
                *pictures.component_figures(model, settings.components is None),
                pictures.evolution_figure(model, settings.iterations),
                pictures.radius_figure(model, settings.radius is None),
            ],
        ),
        Section(METHODS, _methods(settings, evidence, eyes)),
    ]
    cautions = [*first_cautions(cohort), *filter(None, [caution])]
    return Findings(
        "Staging by clusters", headline, cautions, sections, cohort.provenance.synthetic, pd.concat(metrics)
    )


def _comparators(settings: MapSettings, model: ClusterMap, eyes: Cohort, seed: int) -> dict[str, pd.DataFrame]:
    everyone, calls = np.arange(len(eyes)), {}
    sample = np.sort(np.random.default_rng(seed).permutation(everyone)[:MOST_FOR_OPTICS])
    found = {
        "optics": (sample, density.optics(model.maps[-1][sample], settings.smallest_cluster)),
        "spherical": (everyone, density.spherical_k_means(model.inputs(eyes), max(model.members.max(), 2), seed)),
    }
    for name, (rows, clusters) in found.items():
        part, (x, y) = eyes.take(rows), model.maps[-1][rows].T
        members = by_severity(
            np.where(clusters < 0, -1, np.unique(clusters, return_inverse=True)[1] - (clusters.min() < 0)),
            model.scores[rows],
            part,
        )[0]
        theirs = replace(
            model, names=cluster_names(members - 1, members.max(), part), limits=np.zeros((members.max() + 1, 2))
        )
        calls[name] = theirs.calls(part, pd.DataFrame({"cluster": members, "map_x": x, "map_y": y}))
    return calls


def _scores(calls: Calls, eyes: Cohort, split: str, caption: str) -> Table:
    classes = eyes.classes
    if classes == esi.CLASSES:
        classes = (classes[0], classes[-1])
        calls = {name: each.replace({"prediction": {esi.CLASSES[1]: classes[0]}}) for name, each in calls.items()}
        caption += f" Keratoconus ({esi.TITLES[-1]}) against normal ({esi.TITLES[0]}); suspects are not scored."
    return score_table(calls, TITLES, classes, split, f"{caption} An eye in no cluster counts as wrong.")


def _accuracy_sentence(table: Table, eyes: Cohort, lead: str) -> str:
    own = 100 * table.data[table.data["method"] == MAIN].set_index("metric")["value"]
    if "sensitivity" not in own:
        return (
            f" {lead}, the clusters' names were right for {own['accuracy']:.1f}% of eyes." if "accuracy" in own else ""
        )
    return (
        f" {lead}, they told {class_titles(eyes)[-1]} from {class_titles(eyes)[0]} with a sensitivity of "
        f"{own['sensitivity']:.1f}% and a specificity of {own['specificity']:.1f}%."
    )


def _cross_table(calls: pd.DataFrame, eyes: Cohort) -> Table:
    clusters, grades = calls["cluster"].to_numpy(), esi.esi_classes(eyes)
    data = calls.groupby("cluster")["prediction"].agg(Name="first", Eyes="size")
    data["Name"] = data["Name"].replace(dict(zip(eyes.classes, class_titles(eyes), strict=True)))
    by = [(grades, esi.TITLES)] * bool(grades.max() >= 0) + [(eyes.labels, class_titles(eyes))] * (
        "label" in eyes.provenance.roles
    )
    for places, titles in by:
        for place, title in enumerate(titles):
            data[title] = pd.Series(places == place).groupby(clusters).sum()
    shown = data.copy()
    for name in eyes.targets[:4]:
        data[f"Mean {name}"] = eyes.columns[name].groupby(clusters).mean()
        shown[f"Mean {name}"] = data[f"Mean {name}"].map(figures)
    shown = shown.sort_index(key=lambda numbers: numbers.where(numbers > 0, len(eyes))).rename(index={0: "None"})
    caption = f"Eyes by cluster. {naming_text(eyes.classes)}".strip()
    return Table("cluster_counts", caption, data.reset_index(), shown.reset_index(names="Cluster"))


def _methods(settings: MapSettings, evidence: Evidence, eyes: Cohort) -> list[str]:
    model = evidence.final
    first = f"Only the first visit of each of {len(eyes):,} eyes was clustered and scored. " * (
        len(eyes) < len(evidence.cohort.first_of_eye)
    )
    components = (
        "as set"
        if settings.components
        else f"those significant against {settings.permutations} column-permuted copies, and at least two"
    )
    return [
        design_text(evidence),
        f"{first}The {len(eyes.features):,} features were standardised, with medians for missing values, and reduced "
        f"to {counted(model.axes.shape[1], 'principal component')} ({components}). Barnes-Hut t-SNE (perplexity "
        f"{min(settings.perplexity, (len(eyes) - 1) / 3):.3g}, {settings.iterations:,} iterations, random start) "
        f"mapped them to the plane, where DBSCAN (radius {model.radius:.3g}, "
        f"{'as set' if settings.radius else 'chosen from the map'}; {settings.smallest_cluster} points) found "
        f"clusters; those under {settings.smallest_cluster} eyes were dropped. Labels and indices only ordered and "
        f"named clusters. Stability was checked against {SEEDS} other seeds and the folds' maps. The comparators were "
        f"OPTICS on the map{f' ({MOST_FOR_OPTICS:,} random eyes)' * (len(eyes) > MOST_FOR_OPTICS)} and spherical "
        "k-means on all features.",
        f"A new eye takes the commonest cluster of its {NEIGHBOURS} nearest training eyes on the components, and "
        f"their median place. It is {UNLIKE} if its distance from them, or from the components' plane, is over {FAR} "
        f"times the 99th percentile of that cluster. {software_text()}",
    ]


def _placed(model: ClusterMap, cohort: Cohort) -> tuple[Cohort, pd.DataFrame, str, list[Section]]:
    """First visits, their calls, a phrase about them, and the sections that show them."""
    eyes, every = first_visits(cohort), model.predict(cohort)["eye"]
    calls = who(eyes).merge(every, on=EYE_KEYS)
    points, clusters = calls[["map_x", "map_y"]].to_numpy(), calls["cluster"].to_numpy()
    figure = pictures.map_figure(
        points, clusters, eyes, "The eyes at their first visit, on the fixed map (grey).", pictures.backdrop(model)
    )
    sections = [
        Section(
            "On the map",
            [figure, _cross_table(calls, eyes), Table("eyes", "Every eye's place was saved.", every, private=True)],
        ),
        Section("Over visits", pictures.path_blocks(model, cohort, every)),
    ]
    return (
        eyes,
        calls,
        f"{(clusters > 0).sum():,} of {counted(len(eyes), 'eye')} fell in a cluster, and {(clusters == 0).sum():,} in "
        "none",
        sections,
    )


def validation_findings(
    run: Opened, scored: HeldOut, predictions: Predictions, report: ReportSettings, external: bool
) -> Findings:
    cohort, model = scored.cohort, scored.parts[0][1]
    (split, whom), (differences, cautions) = whom_evaluated(cohort, external), shift_section(run, scored, external)
    eyes, _, phrase, sections = _placed(model, cohort)
    headline, metrics = f"In {whom}, {phrase}.", pd.DataFrame(columns=RECORD)
    if (eyes.labels >= 0).any():
        calls = predictions["eye"].merge(who(eyes), on=EYE_KEYS)
        # Names from other labels, or from none, say nothing about these.
        calls = calls if set(model.names) & set(eyes.classes) else calls.assign(prediction="")
        table = _scores(by_method(calls), eyes, split, "The frozen models.")
        headline, metrics = headline + _accuracy_sentence(table, eyes, "There"), table.data
        sections.append(Section("Agreement", [table]))
    method = evaluation_methods(run, "The eyes were placed on the frozen map, with its clusters and their names.")
    sections = [cohort_section(cohort), differences, *sections, method]
    return Findings("Validation of the map", headline, cautions, sections, cohort.provenance.synthetic, metrics)


def explanation_findings(run: Opened, held_out: HeldOut, target: str | None) -> Findings:
    cohort = held_out.cohort
    eyes, calls, phrase, sections = _placed(run.final(), esi.with_esi_labels(cohort))
    if calls["cluster"][calls["cluster"] > 0].nunique() > 1:
        sections.append(Section("What sets the clusters apart", profile_blocks(eyes, calls["cluster"].to_numpy())[0]))
    cautions = run.record["summary"]["cautions_in_use"]
    return Findings("Eyes on the map", f"On the final map, {phrase}.", cautions, sections, cohort.provenance.synthetic)
