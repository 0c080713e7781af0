"""The findings of `eyefold explain`."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from eyefold.core.errors import EyefoldError, suggestion
from eyefold.core.findings import Findings, Section
from eyefold.readers.labels import label_key
from eyefold.studies.cohort_section import class_titles, size_of
from eyefold.studies.diagnosis.table_models import has_network, table_scorers
from eyefold.studies.protocol import ExplainSettings, HeldOut, Opened


def explanation_findings(
    run: Opened, held_out: HeldOut, settings: ExplainSettings, out: Path, progress: Callable[[float, str], None]
) -> Findings:
    cohort, model, keys = held_out.cohort, held_out.parts[0][1], list(map(label_key, held_out.cohort.classes))
    if settings.target is not None and label_key(settings.target) not in keys:
        raise EyefoldError(
            f"target={settings.target} is not one of the model's classes.\n"
            f"{suggestion(settings.target, cohort.classes)}"
        )
    target = None if settings.target is None else keys.index(label_key(settings.target))
    sections, sentences = [], []
    if has_network(model):
        sections.append(_heatmap_section(held_out, target, settings.layer, out, progress))
        sentences.append(
            f"Grad-CAM heatmaps of {len(cohort):,} scans are in overlays/, and a sheet per eye in sheets/."
        )
    elif settings.layer:
        raise EyefoldError(
            "layer= chooses a layer for Grad-CAM, but this model is not an image network.\nLeave it out."
        )
    if table_scorers(model):
        from eyefold.studies.diagnosis.shap_values import shap_section

        section, sentence = shap_section(held_out, len(keys) - 1 if target is None else target, progress)
        sections, sentences = [*sections, section], [*sentences, sentence]
    summary = run.record["summary"]
    headline = (
        f"{' '.join(sentences)} Each of the {size_of(cohort)} was explained by a model that never saw that patient."
    )
    caution = (
        "An explanation shows what a model responds to. It does not show that the model is right, or what causes "
        "disease."
    )
    return Findings(
        f"What {summary['titles'][summary['method']]} responds to",
        headline,
        [caution],
        sections,
        cohort.provenance.synthetic,
    )


def _heatmap_section(
    held_out: HeldOut, target: int | None, layer: str | None, out: Path, progress: Callable[[float, str], None]
) -> Section:
    from eyefold.studies.diagnosis.heatmap_files import write_heatmaps
    from eyefold.studies.diagnosis.heatmaps import examples_figure, heatmaps, mean_figure, randomisation_table

    cohort = held_out.cohort
    calls = np.zeros(len(cohort), int)
    for done, (rows, model) in enumerate(held_out.parts):
        progress(0.2 * done / len(held_out.parts), "Scoring")
        part = cohort.take(rows)
        calls[rows] = model.predict(part)["eye"]["prediction"].map(cohort.classes.index).to_numpy()[part.eyes]
    targets = calls if target is None else np.full(len(cohort), target)
    found = heatmaps(held_out, targets, layer, progress=lambda share: progress(0.2 + 0.3 * share, "Grad-CAM"))
    write_heatmaps(found, calls, out, lambda share: progress(0.5 + 0.5 * share, "Writing pictures"))
    explains = "the class predicted for each eye" if target is None else class_titles(cohort)[target]
    groups, grouped_by = (cohort.labels, "diagnosis") if (cohort.labels >= 0).all() else (calls, "predicted class")
    note = (
        f"The maps come from {f'layer {layer}' if layer else 'the last block'}, and scans are grouped by "
        f"{grouped_by}. heatmaps.npz holds the unscaled maps, in the order of heatmaps.csv."
    )
    examples = examples_figure(
        found, groups, np.ones(len(cohort), bool), f"Grad-CAM for {explains}, on scans drawn at random."
    )
    return Section(
        "Heatmaps", [note, mean_figure(found, groups, explains), examples, randomisation_table(held_out, found, layer)]
    )
