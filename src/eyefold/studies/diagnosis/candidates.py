"""The methods that a diagnosis run cross-validates: the model, its comparators and the baselines."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import log_softmax

from eyefold.core.cohort import Cohort
from eyefold.core.errors import EyefoldError, suggestion
from eyefold.core.protocols import Method, Scorer
from eyefold.engine.baselines import SingleFeature
from eyefold.engine.calibrated import Calibrated, Inner
from eyefold.engine.classifier import Classifier
from eyefold.engine.table_training import EstimatorTraining
from eyefold.engine.tuning import Search, Tuned
from eyefold.networks.settings import LogisticSettings, MlpSettings, NetworkSettings
from eyefold.stats.ranks import auc
from eyefold.studies.diagnosis.settings import Learner
from eyefold.studies.protocol import MAIN, Candidate

BASELINES = ("cup_area", "brightness", "best_feature")
AGE = "age"
# From this many eyes, a held-out fifth calibrates as well as inner folds, at a sixth of the cost.
LARGE_TABLE = 20_000
MANY_PROFILES = 10_000  # the same for cupnet, in scans


@dataclass(frozen=True)
class Plan:
    main: Learner
    comparators: dict[str, Learner]
    table: Learner  # the table's half of a fusion
    calibrate: bool
    threshold: float | str
    search: Search | None
    config: dict[str, Any]

    def setting(self, key: str) -> Any:
        section, _, name = key.partition(".")
        return self.config[section].get(name)

    def tuned_learner(self, params: dict[str, Any]) -> Learner:
        sections = {name: dict(self.config[name]) for name in ("model", "augment", "trainer", "data")}
        tunable = [f"{name}.{key}" for name in ("model", "augment") for key in sections[name]] + [
            "trainer.max_epochs",
            "data.batch_size",
        ]
        for key, value in params.items():
            section, _, name = key.partition(".")
            if key.startswith("model.options.") and "options" in sections["model"]:
                sections["model"]["options"] = sections["model"]["options"] | {name.partition(".")[2]: value}
            elif key in tunable:
                sections[section][name] = value
            else:
                raise EyefoldError(
                    f"search.space: {self.main.title} has no setting {key} to tune.\n{suggestion(key, tunable)}"
                )
        return Learner.from_config(sections)

    def is_fusion(self, cohort: Cohort) -> bool:
        return self.main.takes_images and bool(cohort.features)

    def calibrated(self, learner: Learner, cohort: Cohort, *methods: Method[Scorer]) -> Calibrated:
        quick = len(cohort.first_of_eye) < LARGE_TABLE
        if isinstance(learner.model, NetworkSettings):
            quick = learner.model.on_profiles and len(cohort) < MANY_PROFILES
        inner: Inner = "folds" if quick else "hold_out"
        return Calibrated(methods, inner, self.calibrate, self.threshold)


def candidates(plan: Plan, cohort: Cohort, start: Classifier | None) -> list[Candidate]:
    if len(cohort.classes) > 2 and plan.threshold not in ("youden", 0.5):
        raise EyefoldError(
            "With more than two classes the likeliest one is predicted, so there is no threshold.\nLeave threshold out."
        )

    def candidate(name: str, title: str, learner: Learner, *methods: Method[Scorer], cost: float = 1.0) -> Candidate:
        cost *= 1 if learner.takes_images == plan.main.takes_images else 0.01 if plan.main.takes_images else 100
        return Candidate(name, title, plan.calibrated(learner, cohort, *methods), cost, refit=not learner.takes_images)

    main = _checked(plan.main, cohort, start=start)
    if plan.is_fusion(cohort):
        table = _checked(plan.table, cohort)
        if not plan.calibrate:
            raise EyefoldError(
                "Images and a table are fused by calibration, so it cannot be switched off.\nLeave calibrate=false out."
            )
        found = [
            candidate(MAIN, f"{plan.main.title} + table", plan.main, main, table),
            candidate("image_only", "image only", plan.main, main, cost=0.02),  # the same trained networks
            candidate("table_only", "table only", plan.table, table),
        ]
    else:
        found = [candidate(MAIN, plan.main.title, plan.main, main)]
    if plan.search:
        fused = (table,) if plan.is_fusion(cohort) else ()
        found[0] = replace(found[0], method=_tuned(plan, plan.search, cohort, main, fused), cost=plan.search.trials)
        if fused:
            found[1] = replace(found[1], method=_tuned(plan, plan.search, cohort, main, ()))
    for name, learner in plan.comparators.items():
        title = name if learner.title in (each.title for each in found) else learner.title
        found.append(candidate(name, title, learner, _checked(learner, cohort, name)))
    return found + _baselines(plan, cohort)


def _tuned(plan: Plan, search: Search, cohort: Cohort, untuned: Any, fused: tuple[Method[Scorer], ...]) -> Tuned:
    def trial(params: dict[str, Any]) -> Method[Scorer]:
        return scorer_method(plan.tuned_learner(params), start=getattr(untuned, "start", None))

    def chosen(params: dict[str, Any]) -> Calibrated:
        return plan.calibrated(plan.main, cohort, trial(params), *fused)

    return Tuned(search, {key: plan.setting(key) for key in search.space}, trial, _eye_auc, chosen)


def _eye_auc(scorer: Scorer, cohort: Cohort) -> float:
    log_risks, labels = (
        log_softmax(cohort.mean_by_eye(scorer.logits(cohort)), axis=1),
        cohort.labels[cohort.first_of_eye],
    )
    return float(np.nanmean([auc(risks, labels == label) for label, risks in enumerate(log_risks.T)]))


def scorer_method(learner: Learner, folder_name: str = "network", start: Any = None) -> Method[Scorer]:
    model = learner.model
    if isinstance(model, NetworkSettings):
        from eyefold.engine.network_training import NetworkTraining

        return NetworkTraining(model, learner.augment, learner.epochs, learner.batch_size, start, folder_name)
    if isinstance(model, LogisticSettings | MlpSettings):
        from eyefold.engine.batched_training import LogisticTraining, MlpTraining

        if isinstance(model, LogisticSettings):
            return LogisticTraining(model, learner.epochs)
        return MlpTraining(model, learner.epochs, learner.batch_size)
    return EstimatorTraining(model)


def _checked(learner: Learner, cohort: Cohort, name: str = MAIN, start: Classifier | None = None) -> Method[Scorer]:
    """The learner's method, once it is sure to be able to start on this cohort."""
    if learner.takes_images and cohort.images is None:
        raise EyefoldError(
            f"{learner.title} needs images, but data.path is a table that lists none.\n"
            "Use model=logistic, mlp, random_forest or boosting, or name the column of image files with data.image=."
        )
    if not learner.takes_images and not cohort.features:
        raise EyefoldError(
            f"{learner.title} needs a table's columns, but there are only images.\n"
            "Use model=cnn5, or add columns with data.table= or, in a manifest, data.features=."
        )
    method: Any = scorer_method(learner, "network" if name == MAIN else f"network_{name}")
    if start:
        method = replace(method, start=_starting_network(method, cohort, start))
    if learner.takes_images:
        method.module(cohort)
    elif isinstance(method, EstimatorTraining):
        method.estimator(0, len(cohort))
    return method


def _starting_network(method: Any, cohort: Cohort, start: Classifier) -> Scorer:
    """The first fold's network: the folds' weights are too unlike to be averaged."""
    earlier: Any = start.members[0].scorers[0]
    if not hasattr(earlier, "architecture") or not hasattr(method, "architecture"):
        raise EyefoldError(
            "init= fine-tunes one image network from another.\nFor a table, train on the old and new rows together."
        )
    ours, theirs = method.architecture(cohort), earlier.architecture
    if replace(ours, dropout=theirs.dropout, name=ours.name.partition(".")[0]) != replace(
        theirs, name=theirs.name.partition(".")[0]
    ):
        raise EyefoldError(
            f"The init= run is {theirs.target or theirs.name} at size {theirs.size} for {theirs.classes} classes of "
            f"{theirs.kind} "
            f"images, and this one differs.\nUse the same model, model.size and kind of image."
        )
    if [name.casefold() for name in start.classes] != [name.casefold() for name in cohort.classes] and set(
        start.classes
    ) == set(cohort.classes):
        raise EyefoldError(
            "The init= run has its classes in another order.\n"
            f"Use data.classes=[{','.join(start.classes)}] data.positive={start.classes[-1]}."
        )
    return earlier


def _baselines(plan: Plan, cohort: Cohort) -> list[Candidate]:
    def baseline(name: str, title: str, columns: tuple[str, ...]) -> Candidate:
        return Candidate(
            name,
            title,
            Calibrated((SingleFeature(columns),), "same_rows", True, plan.threshold),
            refit=True,
            baseline=True,
        )

    found = []
    if cohort.images is not None:
        found.append(
            baseline(
                *(("cup_area", "mean cup area") if cohort.images.kind == "mask" else ("brightness", "mean brightness")),
                (),
            )
        )
    if cohort.features:
        found.append(baseline("best_feature", "best single feature", cohort.features))
    if (age := cohort.provenance.roles.get("age")) and cohort.columns[age].nunique() > 1:
        found.append(baseline(AGE, "age alone", (age,)))
    return found
