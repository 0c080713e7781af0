"""What fitted table models say about features: odds ratios, the folds' choices, and unusual rows."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.core.findings import Estimates, Figure, Table
from eyefold.engine.baselines import PixelSumScorer
from eyefold.engine.classifier import Classifier
from eyefold.engine.table_scorer import TableScorer
from eyefold.estimators.encoding import feature_columns
from eyefold.estimators.predictors import Layers
from eyefold.stats.curves import Z95, logistic_standard_errors
from eyefold.studies.cohort_section import class_titles
from eyefold.studies.wording import with_interval

MOST_DRAWN = 25
MOST_TERMS_WITH_INTERVALS = 2000


def table_scorers(model: Classifier) -> list[TableScorer]:
    return [scorer for member in model.members for scorer in member.scorers if isinstance(scorer, TableScorer)]


def has_network(model: Classifier) -> bool:
    """Asked without importing torch."""
    return not isinstance(model.members[0].scorers[0], TableScorer)


def flags(model: Classifier, cohort: Cohort) -> pd.Series | None:
    return scorers[0].encoder.eye_flags(cohort) if (scorers := table_scorers(model)) else None


def odds_ratio_blocks(scorer: TableScorer, cohort: Cohort, strength: float) -> list[Table | Figure]:
    """For a logistic regression that was fitted on `cohort`."""
    model = scorer.predictor
    assert isinstance(model, Layers)
    terms, titles, frames = scorer.encoder.terms, class_titles(cohort), []
    design = np.pad(scorer.encoder.transform(feature_columns(cohort)), ((0, 0), (0, 1)), constant_values=1)
    sd = np.array([term.sd for term in terms])
    # A round step near the feature's spread, such as 10 µm or 0.1, reads better than 1 for every feature.
    steps = np.where([term.value is None for term in terms], 10 ** np.floor(np.log10(sd) + 0.3), 1)
    per = [
        f"{step:g}" if term.value is None else f"against {scorer.encoder.levels[term.column][0]}"
        for term, step in zip(terms, steps, strict=True)
    ]
    for output, label in enumerate(range(len(titles) == 2, len(titles))):
        weights = np.append(model.weights[0][:, output], model.biases[0][output])
        errors = np.full(len(weights), np.nan)
        if len(terms) <= MOST_TERMS_WITH_INTERVALS:
            errors = logistic_standard_errors(design, cohort.labels == label, weights, cohort.patients, 1 / strength)
        low, value, high = (
            np.exp((weights + side * Z95 * errors if side else weights)[:-1] / sd * steps) for side in (-1, 0, 1)
        )
        columns = {
            "class": titles[label],
            "feature": [term.name for term in terms],
            "per": per,
            "odds_ratio": value,
            "low": low,
            "high": high,
        }
        frames.append(
            pd.DataFrame(
                columns | {"coefficient_per_unit": weights[:-1] / sd, "standardised_coefficient": weights[:-1]}
            )
        )
    data = pd.concat(frames, ignore_index=True)
    names = data["feature"] + (", " + data["class"] if len(titles) > 2 else "")
    ratios = [with_interval(*row) for row in data[["odds_ratio", "low", "high"]].to_numpy()]
    shown = pd.DataFrame(
        {"Feature": names, "Per (in the column's own units)": data["per"], "Odds ratio (95% interval)": ratios}
    )
    caption = (
        "Odds ratios of the logistic regression fitted on all eyes, each adjusted for the others, before "
        "calibration. The L2 "
        "penalty shrinks them towards 1, and correlated features share their effect. Intervals are approximate and "
        "allow for fellow eyes."
    )
    top = data.loc[data["standardised_coefficient"].abs().nlargest(MOST_DRAWN).index]
    labels = [
        f"{name} ({step if step.startswith('against') else 'per ' + step})"
        for name, step in zip(names[top.index], top["per"], strict=True)
    ]
    plot = Estimates(
        "",
        "Odds ratio",
        labels,
        top["odds_ratio"].to_numpy(),
        top["low"].to_numpy(),
        top["high"].to_numpy(),
        1,
        log_x=True,
    )
    return [
        Figure("odds_ratios", f"The {len(top)} strongest odds ratios, by effect per standard deviation.", [plot], 1),
        Table("odds_ratios", caption, data, shown),
    ]


def choices(models: Sequence[Classifier]) -> Counter[str]:
    """In how many folds each feature was an input."""
    return Counter(term.name for model in models for scorer in table_scorers(model) for term in scorer.encoder.terms)


def selection_table(models: Sequence[Classifier]) -> Table:
    data = pd.DataFrame(choices(models).most_common(), columns=["Feature", "Folds"])
    return Table(
        "selected_features",
        f"Features that passed the selection rule, and in how many of the {len(models)} folds.",
        data,
    )


def direction_sentence(models: Sequence[Classifier], disease: str) -> str:
    """Which way the cup-area baseline of two classes points, as learnt in the folds."""
    scorers = [
        scorer.table for model in models for scorer in model.members[0].scorers if isinstance(scorer, PixelSumScorer)
    ]
    signs = [np.diff(scorer.predictor.logits(np.array([[0.0], [1.0]]))[:, 1])[0] > 0 for scorer in scorers]
    word, count = ("higher", sum(signs)) if 2 * sum(signs) >= len(signs) else ("lower", len(signs) - sum(signs))
    return f"The baseline learnt that {word} cup area points to {disease} in {count} of {len(signs)} folds."
