"""SHAP values of table models, each eye by a model that never saw it."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from eyefold.core.cohort import EYE_KEYS, Cohort
from eyefold.core.findings import Estimates, Figure, Section, Swarm, Table
from eyefold.engine.classifier import Classifier
from eyefold.engine.table_model import side_by_side
from eyefold.engine.table_scorer import TableScorer
from eyefold.estimators.encoding import feature_columns
from eyefold.estimators.predictors import Layers, Trees
from eyefold.estimators.shapley import permutation_shap, tree_shap
from eyefold.studies.cohort_section import class_titles
from eyefold.studies.diagnosis.table_models import table_scorers
from eyefold.studies.protocol import HeldOut

MOST_EYES, MOST_DRAWN, PERMUTATIONS = 5000, 15, 4
BASE = "(base value)"


def shap_values(scorer: TableScorer, cohort: Cohort, target: int) -> pd.DataFrame:
    """A column per feature and the base value. A row sums to the model's score for `target`, before calibration."""
    inputs, model = scorer.encoder.transform(feature_columns(cohort, scorer.encoder.columns)), scorer.predictor
    # Log-odds against the other classes' mean, which for two classes is the usual log-odds.
    contrast = np.where(np.arange(len(cohort.classes)) == target, 1, -1 / (len(cohort.classes) - 1))
    if isinstance(model, Trees):
        weights = np.eye(len(contrast))[target] if model.votes else contrast
        values, total = tree_shap(model, inputs, weights), model.sums(inputs) @ weights
    else:
        # Standardised inputs make zero the training set's average eye, so no training row is needed as background.
        total = model.logits(inputs) @ contrast
        if isinstance(model, Layers) and len(model.weights) == 1 and len(contrast) == 2:
            values = inputs * model.weights[0][:, 0] * contrast[1]
        else:
            values = permutation_shap(lambda rows: model.logits(rows) @ contrast, inputs, PERMUTATIONS)
    by_term = pd.DataFrame(values, columns=[term.column for term in scorer.encoder.terms])
    by_feature = by_term.T.groupby(level=0).sum().T.reindex(columns=list(cohort.features), fill_value=0.0)
    return by_feature.assign(**{BASE: total - values.sum(axis=1)})


def shap_section(held_out: HeldOut, target: int, progress: Callable[[float, str], None]) -> tuple[Section, str]:
    cohort, frames = held_out.cohort, []
    parts = held_out.sampled_parts(MOST_EYES)

    def explained(part: tuple[np.ndarray, Classifier]) -> pd.DataFrame:
        each = [shap_values(scorer, cohort.take(part[0]), target) for scorer in table_scorers(part[1])]
        return (sum(each[1:], each[0]) / len(each)).set_axis(part[0])

    progress(0, "SHAP")
    for frame in side_by_side(explained, parts):
        frames.append(frame)
        progress(len(frames) / len(parts), "SHAP")
    values = pd.concat(frames).sort_index()
    importance = values.drop(columns=BASE).abs().mean().sort_values(ascending=False)
    top, predictor = list(importance.index[:MOST_DRAWN]), table_scorers(held_out.parts[0][1])[0].predictor
    unit = (
        f"{'share of votes' if isinstance(predictor, Trees) and predictor.votes else 'log-odds'} for "
        f"{class_titles(cohort)[target]}"
    )
    shades = cohort.columns.loc[values.index, top].rank(pct=True).to_numpy()
    sample = f" A random {len(values):,} eyes were explained." * (len(values) < len(cohort.first_of_eye))
    by_eye = pd.concat([cohort.rows.loc[values.index, ["item", *EYE_KEYS]], values.add_prefix("shap_")], axis=1)
    blocks: list[Figure | Table] = [
        Figure(
            "shap",
            "SHAP values before calibration, a point per eye. Categories are shaded in alphabetical order, and "
            f"missing values are grey.{sample}",
            [Swarm("", f"SHAP value ({unit})", top, values[top].to_numpy(), shades)],
            1,
        ),
        Figure(
            "shap_importance",
            "Mean absolute SHAP value. Correlated features share their credit.",
            [Estimates("", f"Mean |SHAP| ({unit})", top, importance[top].to_numpy())],
            1,
            importance.rename_axis("feature").reset_index(name="mean_absolute_shap"),
        ),
        Table("shap_values", "Every eye's values were saved.", by_eye, private=True),
    ]
    return Section("SHAP values", blocks), f"The features that move the score most are {', '.join(top[:3])}."
