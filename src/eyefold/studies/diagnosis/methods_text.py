"""The methods paragraphs, written from the settings that ran, and the checklist of what only the author knows."""

from importlib.metadata import version

import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.core.errors import counted
from eyefold.core.findings import Section, Table
from eyefold.engine.calibrated import HELD_OUT_SHARE, INNER_FOLDS
from eyefold.estimators.settings import BoostingSettings, ForestSettings
from eyefold.networks.settings import MOST_DECAY, PRIOR_ROWS, LogisticSettings, MlpSettings, NetworkSettings
from eyefold.stats.bootstrap import resample_count
from eyefold.studies.cohort_section import size_of
from eyefold.studies.diagnosis.candidates import AGE, BASELINES, Plan
from eyefold.studies.diagnosis.settings import Learner
from eyefold.studies.protocol import RESERVED, Evidence
from eyefold.studies.wording import capitalised

LEFT_TO_THE_AUTHOR = {
    "Aim and setting": "The clinical question, the intended users, and where the model would sit in care.",
    "Data source": "Study design, centres, dates, eligibility, and how patients were sampled.",
    "Reference standard": "How the diagnosis was made, by whom, and whether they saw the model's inputs.",
    "Acquisition": "Devices, protocols, quality limits; who made any masks, how, and their agreement.",
    "Sample size": "Why this many patients are enough.",
    "Fairness": "Demographics, and performance in the groups that matter (report.by gives subgroups).",
    "Other analyses": "Every model and setting tried before this one.",
    "External validation": "Performance at another centre or on another device (eyefold evaluate).",
    "Ethics and involvement": "Approval, consent, de-identification, and patient and public involvement.",
    "Open science": "Protocol, registration, funding, conflicts, and access to data and code.",
    "Interpretation": "Limitations, likely biases, and what must happen before clinical use.",
}


def checklist_section() -> Section:
    table = pd.DataFrame(LEFT_TO_THE_AUTHOR.items(), columns=["Topic", "Still to be written"])
    caption = (
        "TRIPOD+AI and CLAIM topics that are left to the author. This report covers data flow, partitions, "
        "preprocessing, "
        "model, training, metrics, uncertainty and failures; the official checklists remain the authority."
    )
    return Section("Left to the author", [Table("checklist", caption, table)])


def methods_paragraphs(plan: Plan, evidence: Evidence) -> list[str]:
    cohort = evidence.cohort
    model = [learner_text(plan.main, cohort, bool(plan.config.get("init")), bool(plan.config.get("search")))]
    if plan.is_fusion(cohort):
        model.append(f"For the clinic table: {learner_text(plan.table, cohort)}")
        model.append(
            "The two models' log-odds were summed with weights learnt on the inner held-out patients (late fusion)."
        )
    model += [
        f"As a comparator on the same folds: {learner_text(learner, cohort)}" for learner in plan.comparators.values()
    ]
    if search := plan.config.get("search"):
        model.append(
            f"Inside each training part, {', '.join(search['space'])} "
            f"{'was' if len(search['space']) == 1 else 'were'} tuned by "
            f"{search['trials']} trials of Optuna's TPE sampler, on the AUC over up to {search['folds']} inner "
            "folds by patient (nested cross-validation)."
        )
    return [_design(evidence), " ".join(model), _decisions(plan, cohort), _statistics(plan, evidence)]


def _design(evidence: Evidence) -> str:
    cohort, cv = evidence.cohort, evidence.cv
    data = f"We analysed {size_of(cohort)}" + (f" ({len(cohort):,} scans)" if cohort.images else "")
    if any(each.reason == RESERVED for each in cohort.provenance.exclusions):
        data = f"After reserving other patients for a later test, {data[0].lower()}{data[1:]}"
    repeats = f", repeated {cv.repeats} times" * (cv.repeats > 1)
    folds = f"{cv.folds}-fold cross-validation stratified by diagnosis{repeats} (seed {evidence.seed})"
    if cv.by == "image":
        return (
            f"{data} by {folds}. Scans were assigned to folds one by one, so one patient's scans were in both "
            "training and test data; the same model and the baselines were also cross-validated by patient."
        )
    if not cohort.provenance.patients_known:
        return (
            f"{data} by {folds}. Patient identifiers were not available; neighbouring rows that appeared to come "
            "from one person were kept in one fold."
        )
    return f"{data} by {folds}, with all of a patient's data in one fold."


def learner_text(learner: Learner, cohort: Cohort, fine_tuned: bool = False, tuned: bool = False) -> str:
    model = learner.model
    untuned = " Values given here for tuned settings are the search's starting point." if tuned else ""
    if isinstance(model, NetworkSettings):
        return _network_text(learner, model, cohort, fine_tuned) + untuned
    prepared = (
        f"Within each training part, missing values among the {counted(len(cohort.features), 'feature')} were "
        "filled with the median or the "
        "commonest category, numbers were standardised and categories were dummy-coded"
    )
    if model.select == "paper":
        prepared += (
            "; features were kept if a t test gave p < 0.05 and their AUC exceeded 0.7 (the best one if none did)"
        )
    if isinstance(model, LogisticSettings):
        fitted = (
            "logistic regression with an L2 penalty (C = "
            f"{model.C:g}{', one class against the rest' * (len(cohort.classes) > 2)})"
        )
    elif isinstance(model, MlpSettings):
        length = f"for {counted(learner.epochs, 'epoch')}"
        if model.patience:
            length = (
                f"for up to {learner.epochs} epochs, keeping the epoch with the lowest loss on 15% of the training "
                f"patients (patience {model.patience})"
            )
        amount = f"{PRIOR_ROWS}/rows, at most {MOST_DECAY}" if model.weight_decay is None else model.weight_decay
        decay = f", weight decay {amount}" * bool(amount)
        fitted = (
            f"a network of {counted(model.layers, 'hidden layer')} of {model.units} ReLU units, trained with Adam "
            f"(learning rate {model.lr:g}{decay}, batches of {learner.batch_size}) {length}"
        )
    elif isinstance(model, ForestSettings):
        fitted = f"a random forest of {model.trees} trees with at least {model.min_leaf} per leaf"
    elif isinstance(model, BoostingSettings):
        fitted = f"histogram gradient boosting ({model.trees} trees of depth {model.depth}, learning rate {model.lr:g})"
    else:
        fitted = f"{model.target} with {model.options or 'its default settings'}"
    return f"{prepared}. The model was {fitted}.{untuned}"


def _network_text(learner: Learner, model: NetworkSettings, cohort: Cohort, fine_tuned: bool) -> str:
    assert cohort.images is not None
    from eyefold.engine.network_training import NetworkTraining

    training = NetworkTraining(model, learner.augment, learner.epochs, learner.batch_size)
    size, augment = training.architecture(cohort).size, learner.augment
    network = f"the network {model.target or model.name}"
    if model.name == "cnn5" and not model.target:
        network = (
            "a network of five 3×3 convolutions (32 to 512 channels), each with batch normalisation, ReLU and 2×2 "
            "max-pooling, then one linear layer"
        )
    if model.on_profiles:
        network = "a network of four one-dimensional convolutions, averaged with its answer for the mirror image"
    start = (
        "the weights of an earlier run"
        if fine_tuned
        else "timm's pretrained weights"
        if training.pretrained
        else "random weights"
    )
    name, momentum = {"rmsprop": ("RMSProp", "decay"), "sgd": ("SGD", "momentum"), "adamw": ("AdamW", "β₁")}[
        model.optimizer
    ]
    details = [
        f"learning rate {model.lr:g}",
        "a one-cycle schedule" * (model.schedule == "one_cycle"),
        f"{momentum} {model.momentum:g}" * (model.schedule == "constant" or model.optimizer != "adamw"),
        f"weight decay {model.weight_decay:g}" * bool(model.weight_decay),
    ]
    objective = (
        f"by the custom module {model.module}"
        if model.module
        else f"on cross-entropy with {name} ({', '.join(filter(None, details))})"
    )
    dropout = f" and dropout of {model.dropout:g}" * bool(model.dropout and not model.target)
    changes = [
        f"rotation (±{augment.rotation_degrees:g}°)" * bool(augment.rotation_degrees),
        f"translation (±{100 * augment.translation_x:g}% across, ±{100 * augment.translation_y:g}% down)"
        * bool(augment.translation_x or augment.translation_y),
        f"horizontal shear (±{augment.shear_x_degrees:g}°)" * bool(augment.shear_x_degrees),
        f"scaling (±{100 * augment.scale_x:g}% across, ±{100 * augment.scale_y:g}% down)"
        * bool(augment.scale_x or augment.scale_y),
        "horizontal reflection" * augment.reflect_x,
    ]
    augmented = (
        f"Training images were augmented by random {', '.join(filter(None, changes))}."
        if any(changes)
        else "There was no augmentation."
    )
    sampling = "nearest-neighbour" if cohort.images.kind == "mask" else "bilinear"
    prepared = f"Images were resized to {size}×{size} pixels by {sampling} sampling"
    if model.on_profiles:
        prepared = f"Each mask was reduced to its depth at {size} points across"
    return (
        f"{prepared} and classified by {network}. It was "
        f"trained from {start} "
        f"for {counted(learner.epochs, 'epoch')} {objective}, with batches of {learner.batch_size}{dropout}. "
        f"{augmented} "
        "An eye's score was the mean log-odds of its scans."
    )


def _decisions(plan: Plan, cohort: Cohort) -> str:
    method, binary = plan.calibrated(plan.main, cohort), len(cohort.classes) == 2
    inner = f"out-of-fold scores from an inner cross-validation (up to {INNER_FOLDS} folds) of each training part"
    if method.inner == "hold_out":
        inner = f"{HELD_OUT_SHARE:.0%} of each training part's patients, who were held out from fitting"
    calibrated = plan.calibrate
    text = (
        "Probabilities were calibrated to the training prevalence by Platt scaling, with a weak prior on its "
        f"slope, using {inner}."
        if calibrated
        else "Probabilities were not calibrated."
    )
    if not binary:
        return f"{text} The likeliest class was predicted."
    if not isinstance(plan.threshold, str):
        return f"{text} The threshold was fixed at {plan.threshold:g}."
    aim = (
        "maximise Youden's index"
        if plan.threshold == "youden"
        else f"reach a specificity of {plan.threshold.partition(':')[2]}"
    )
    return f"{text} The threshold was chosen to {aim} on {'the same data' if calibrated else inner}."


def _statistics(plan: Plan, evidence: Evidence) -> str:
    baselines = [trained.title for name, trained in evidence.trained.items() if name in (*BASELINES, AGE)]
    packages = ["eyefold", "scikit-learn"] + ["torch", "lightning"] * (
        plan.main.model.kind in ("network", "logistic", "mlp")
    )
    return (
        f"{capitalised('baselines were' if len(baselines) > 1 else 'the baseline was')} logistic regression on "
        f"{' and on '.join(baselines)}, "
        "fitted within each training part. Metrics were computed on the pooled out-of-fold "
        f"predictions{' and averaged over repeats' * (evidence.cv.repeats > 1)}. "
        f"{resampling_text(evidence.cohort)} The fitted models were held fixed, so the intervals do not include the "
        "variation from "
        f"training again. Software: {', '.join(f'{name} {version(name)}' for name in packages)}."
    )


def resampling_text(cohort: Cohort) -> str:
    who = "patients" if cohort.provenance.patients_known else "rows, with presumed fellow eyes together"
    return (
        f"Intervals (95%) are percentiles of {resample_count(int(cohort.patients.max()) + 1):,} bootstrap resamples "
        f"of {who}, widened for few patients (Hesterberg); "
        "for a score of 0 or 1 they are exact binomial limits, and for the calibration slope they come from a "
        "clustered standard error."
    )
