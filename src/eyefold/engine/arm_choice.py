"""A choice between two treatments: a regression per arm, the indicator between them, and when to say nothing."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
import pandas as pd
from annotated_types import Ge

from eyefold.core.cohort import Cohort
from eyefold.core.protocols import Predictions
from eyefold.engine.table_model import TableModel, fit_encoder, row_inputs, who
from eyefold.estimators.encoding import Encoder
from eyefold.estimators.indicator import eliminate, line_through
from eyefold.estimators.pcr import Arm, Pcr, choose_size, outliers
from eyefold.estimators.simca import Simca
from eyefold.stats.arms import arm_tests
from eyefold.stats.curves import Z95

NONE = "none"
TEST_LEVEL = 0.02  # for each of two tests; a little under half of 5%, since small trials make them slightly too ready
SIMCA_COMPONENTS = 2
REASONS = ("", "grey zone", "no evidence that this arm is ever better", "unlike the patients studied")


@dataclass(frozen=True)
class ChoiceSettings:
    kind: Literal["pcr"]
    components: Annotated[int, Ge(1)] | None
    screen: bool
    cautious: bool


@dataclass(frozen=True)
class ArmChoice(TableModel):
    """An indicator is the first arm's advantage in the outcome's units: above zero, the first is better."""

    kind: ClassVar[str] = "arm_choice"
    arms: tuple[str, str]
    is_change: bool  # whether the outcome is before minus after
    sign: int  # 1 if a higher outcome is better, or else -1
    models: tuple[Pcr, Pcr]
    outliers: np.ndarray  # of the eyes that it was fitted on
    short_intercept: float
    short_slopes: np.ndarray
    short_columns: tuple[str, ...]
    short_error: float
    grey_zone: float
    effect: float  # the first arm's outcome less the second's, on average
    p_values: tuple[float, float]  # on average, and by patient
    allowed: tuple[bool, bool]
    studied: Simca

    def outputs(self, cohort: Cohort) -> pd.DataFrame:
        inputs = self.inputs(cohort)
        first, second = (model.values(inputs) for model in self.models)
        # For one patient's outcomes. An interval for the expected difference would miss the bias of choosing a model.
        margin = Z95 * np.sqrt(sum(model.rmsep**2 + model.variance(inputs) for model in self.models))
        full, short = self.sign * (first - second), inputs @ self.short_slopes + self.short_intercept
        unlike = (self.studied.full(inputs) > self.studied.outlier_limit) | self._unusual_values(cohort)
        allowed = np.where(short > 0, *self.allowed)
        reason = np.select([unlike, ~allowed, (np.abs(short) <= self.grey_zone) | (short * full <= 0)], [3, 2, 1])
        return pd.DataFrame(
            {
                f"predicted_{self.arms[0]}": first,
                f"predicted_{self.arms[1]}": second,
                "difference": first - second,
                "difference_low": first - second - margin,
                "difference_high": first - second + margin,
                "full_indicator": full,
                "short_indicator": short,
                "recommendation": np.where(reason == 0, np.where(short > 0, 1, 2), 0),
                "reason": reason,
            }
        )

    def _unusual_values(self, cohort: Cohort) -> np.ndarray:
        """Far outside the training range, an unseen category, or missing from the short indicator."""
        unusual = np.zeros(len(cohort))
        for name in self.encoder.columns:
            cells = cohort.columns[name]
            usual = (
                cells.str.lower().isin(self.encoder.levels[name])
                if name in self.encoder.levels
                else cells.between(*self.encoder.limits(name))
            )
            unusual += np.where(cells.isna(), name in self.short_columns, ~usual)
        return cohort.mean_by_eye(unusual) > 0

    def codes(self) -> dict[str, tuple[str, ...]]:
        return {"recommendation": (NONE, *self.arms), "reason": REASONS}

    def predict(self, cohort: Cohort) -> Predictions:
        table, outputs = who(cohort), self.outputs(cohort)
        if "arm" in cohort.provenance.roles:
            table["arm"] = who(cohort, "label")["label"]
        if cohort.targets and (not self.is_change or "before" in cohort.provenance.roles):
            table["outcome"] = outcome_of(cohort)
        return {
            "eye": table.join(
                outputs.assign(**{name: np.array(each)[outputs[name]] for name, each in self.codes().items()})
            )
        }

    def formula(self, short: bool) -> tuple[float, np.ndarray]:
        """An indicator's constant and slopes in the columns' own units."""
        first, second = self.models
        constant, slopes = self.sign * (first.intercept - second.intercept), self.sign * (first.slopes - second.slopes)
        constant, slopes = (self.short_intercept, self.short_slopes) if short else (constant, slopes)
        means, spreads = np.array([(term.mean, term.sd) for term in self.encoder.terms]).T
        return float(constant - slopes @ (means / spreads)), slopes / spreads


def outcome_of(cohort: Cohort) -> np.ndarray:
    """For each eye: the target, or the `before` column less the target."""
    after, before = cohort.columns[cohort.targets[0]], cohort.provenance.roles.get("before")
    return cohort.mean_by_eye((cohort.columns[before] - after if before else after).to_numpy())


def autoscaled(cohort: Cohort) -> Encoder:
    """Categories are standardised too, or they would count for little in the components."""
    encoder = fit_encoder(cohort)
    columns = zip(encoder.terms, row_inputs(encoder, cohort).T, strict=True)
    return replace(
        encoder,
        terms=tuple(
            term if term.value is None else replace(term, mean=cells.mean(), sd=cells.std() or 1)
            for term, cells in columns
        ),
    )


def by_arm(inputs: np.ndarray, cohort: Cohort, kept: np.ndarray | bool = True) -> list[Arm]:
    everyone = Arm(inputs, outcome_of(cohort), cohort.patients[cohort.first_of_eye])
    return [everyone.take((cohort.labels[cohort.first_of_eye] == place) & kept) for place in (0, 1)]


def simca_of(inputs: np.ndarray) -> Simca:
    return Simca.fit(inputs, min(SIMCA_COMPONENTS, max(inputs.shape[1] - 1, 1)))


def fit_choice(settings: ChoiceSettings, sign: int, cohort: Cohort, seed: int) -> ArmChoice:
    encoder, received = autoscaled(cohort), cohort.labels[cohort.first_of_eye]
    inputs, odd = cohort.mean_by_eye(row_inputs(encoder, cohort)), np.zeros(len(received), bool)
    # The test sees every patient: leaving outliers out first would make it too ready.
    effect, *p_values = arm_tests(inputs, outcome_of(cohort), received == 0, cohort.patients[cohort.first_of_eye])
    on_average, by_patient = (p < TEST_LEVEL for p in p_values)
    allowed = [not settings.cautious or by_patient or (on_average and side * sign * effect > 0) for side in (1, -1)]
    for place, arm in enumerate(by_arm(inputs, cohort)):
        odd[received == place] = outliers(arm, *choose_size(arm, settings.components, settings.screen))
    arms = by_arm(inputs, cohort, ~odd)
    first, second = (Pcr.fit(arm, *choose_size(arm, settings.components, settings.screen)) for arm in arms)
    usual = inputs[~odd]
    spread = float(np.sqrt((first.variance(usual) + second.variance(usual)).mean())) if settings.cautious else 0.0
    features = [[place for place, term in enumerate(encoder.terms) if term.column == name] for name in encoder.columns]
    kept = eliminate(arms, (first, second), features, usual, spread or np.inf)
    intercept, slopes, error = line_through(usual, sign * (first.values(usual) - second.values(usual)), kept)
    return ArmChoice(
        encoder,
        arms=(cohort.classes[0], cohort.classes[1]),
        is_change="before" in cohort.provenance.roles,
        sign=sign,
        models=(first, second),
        outliers=odd,
        short_intercept=intercept,
        short_slopes=slopes,
        short_columns=tuple(dict.fromkeys(encoder.terms[place].column for place in kept)),
        short_error=error,
        grey_zone=Z95 * float(np.hypot(spread, error)) if settings.cautious else error,
        effect=effect,
        p_values=(p_values[0], p_values[1]),
        allowed=(allowed[0], allowed[1]),
        studied=simca_of(inputs),
    )
