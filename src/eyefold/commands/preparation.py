"""Everything that can be read and checked before a run touches the disk."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from annotated_types import Ge

from eyefold.commands.config import Config, leaves, resolve
from eyefold.commands.overlap import seen_rows, without_seen
from eyefold.commands.run import open_run
from eyefold.core.cohort import Cohort
from eyefold.core.errors import EyefoldError, listing
from eyefold.core.protocols import Hardware, TrainingSet
from eyefold.core.splits import Split, derive_seed, held_out_share, patient_folds, require_patients
from eyefold.core.validation import validated
from eyefold.engine import by_image
from eyefold.engine.folds import training_set
from eyefold.engine.tracking import LoggerSettings, require_logger
from eyefold.readers.cells import squash
from eyefold.readers.cohorts import read_cohort
from eyefold.readers.settings import DataSettings
from eyefold.studies import study_type
from eyefold.studies.protocol import BY_PATIENT, RESERVED, Candidate, CvSettings, ReportSettings, Study
from eyefold.studies.subgroups import subgroups
from eyefold.studies.synthetic_tables import write_synthetic_table

TRAINING_WORDS = {"train", "training", "dev", "development", "val", "valid", "validation"}
RESERVED_WORDS = {"test", "testing", "reserved", "holdout", "heldout", "external"}
# What a run's results depend on, besides the data. Reading keys count through the data's fingerprint.
IDENTITY_KEYS = (
    "study",
    "seed",
    "calibrate",
    "threshold",
    "cv",
    "model",
    "augment",
    "search",
    "comparators",
    "table_model",
)


@dataclass(frozen=True)
class TrainerSettings:
    accelerator: Literal["auto", "cpu", "gpu", "cuda", "mps"]
    devices: Annotated[int, Ge(1)] = 1
    precision: Literal["float32", "bfloat16"] = "float32"


@dataclass(frozen=True)
class RunSettings:
    seed: Annotated[int, Ge(0)]
    data: DataSettings
    cv: CvSettings
    trainer: TrainerSettings
    logger: LoggerSettings
    report: ReportSettings
    trust: bool


@dataclass(frozen=True)
class Task:
    """A candidate, and the rows and folds that it runs on."""

    candidate: Candidate
    cohort: Cohort
    splits: list[Split]
    sets: list[TrainingSet]


@dataclass(frozen=True)
class Prepared:
    config: Config
    settings: RunSettings
    study: Study
    whole: Cohort  # as read
    cohort: Cohort  # less the reserved patients
    reserved: Cohort
    tasks: list[Task]
    seen: pd.DataFrame
    identity: dict[str, Any]

    @property
    def hardware(self) -> Hardware:
        return Hardware(**vars(self.settings.trainer))

    @property
    def own_code(self) -> bool:
        """Whether the command itself names the user's code, which is then trusted."""
        return any(key.endswith("model.target") and value for key, value in leaves(self.config))

    @property
    def final_task(self) -> Task:
        """The task whose models become the final one: never one that was split by image."""
        return self.tasks[self.settings.cv.by == "image"]


def prepare(config: Config) -> Prepared:
    settings, study = validated(RunSettings, config), study_type(config["study"])(config)
    require_logger(settings.logger)
    earlier = open_run(config["init"], trust=settings.trust) if config["init"] else None
    if settings.data == DataSettings() and study.synthetic:
        return prepare(config | {"data": config["data"] | write_synthetic_table(config["study"], study.synthetic)})
    whole = read_cohort(settings.data, needs=study.needs)
    cohort = study.included(whole)
    request = config.get("request")
    if (
        request
        and cohort.images is None
        and config["model"]["kind"] == "network"
        and not {"model", "experiment"} & set(request.values)
    ):
        return prepare(resolve(replace(request, values=request.values | {"model": "logistic"})))
    if earlier:
        cohort = without_seen(cohort, earlier.seen, config["overlap"], f"The init= run {earlier.folder}")
    held_back = _reserved(_as_split(cohort, study), settings)
    cohort, reserved = cohort.without(held_back, RESERVED), cohort.take(held_back)
    require_patients(_as_split(cohort, study), settings.cv.folds)
    for name in settings.report.by:
        subgroups(cohort, name)
    candidates = study.candidates(cohort, earlier.model() if earlier else None)
    seen = [seen_rows(cohort, "trained"), seen_rows(reserved, "reserved")]
    seen += [earlier.seen.query("role != 'reserved'").assign(role="earlier")] if earlier else []
    identity = dict(leaves({key: config[key] for key in IDENTITY_KEYS if key in config}))
    identity.pop("model.fast_path", None)
    identity |= {"trainer.max_epochs": config["trainer"]["max_epochs"], "data.batch_size": config["data"]["batch_size"]}
    identity |= {
        "data": whole.fingerprint(),
        "init": earlier and hashlib.sha256(repr(earlier.record["identity"]).encode()).hexdigest(),
    }
    identity |= {"overlap": earlier and config["overlap"]}
    identity |= {f"data.{key}": config["data"][key] for key in ("better", "before", "targets") if config["data"][key]}
    return Prepared(
        config,
        settings,
        study,
        whole,
        cohort,
        reserved,
        _tasks(candidates, cohort, settings, study),
        pd.concat(seen),
        identity,
    )


def _as_split(cohort: Cohort, study: Study) -> Cohort:
    """Labels that are never fitted on do not shape the folds either."""
    return replace(cohort, classes=()) if study.needs.classes == "optional" else cohort


def _tasks(candidates: list[Candidate], cohort: Cohort, settings: RunSettings, study: Study) -> list[Task]:
    def task(candidate: Candidate, rows: Cohort, splits: list[Split], prefix: str = "") -> Task:
        return Task(candidate, rows, splits, [training_set(split, settings.seed, prefix) for split in splits])

    splits = patient_folds(_as_split(cohort, study), settings.cv.folds, settings.seed, settings.cv.repeats)
    if settings.cv.by == "patient":
        return [task(candidate, cohort, splits) for candidate in candidates]
    if cohort.images is None:
        raise EyefoldError("cv=by_image splits scans, but this data has none.\nLeave it out.")
    (main, *others), scans = candidates, by_image.scans_as_patients(cohort)
    leaky = patient_folds(scans, settings.cv.folds, settings.seed, settings.cv.repeats)
    return [
        task(replace(main, title=f"{main.title} split by image"), scans, leaky, by_image.PREFIX),
        *(
            task(each, cohort, splits)
            for each in (replace(main, name=BY_PATIENT, title=f"{main.title} split by patient"), *others)
        ),
    ]


def _reserved(cohort: Cohort, settings: RunSettings) -> np.ndarray:
    if not settings.data.split:
        return (
            held_out_share(cohort, settings.cv.test, derive_seed(settings.seed))
            if settings.cv.test
            else np.zeros(len(cohort), bool)
        )
    column = cohort.provenance.roles.get("split")
    if settings.cv.test or not column:
        raise EyefoldError(
            "data.split needs a column of a table or manifest, and cannot be used with cv.test.\nUse one or the other."
        )
    cells = cohort.columns[column].fillna("")
    words = cells.map({cell: squash(cell) for cell in cells.unique()})
    place = f"{Path(settings.data.table or settings.data.path or '')}, column {column}"
    if (wrong := ~words.isin(TRAINING_WORDS | RESERVED_WORDS)).any():
        raise EyefoldError(
            f'{place}: {cohort.rows["item"][wrong].iloc[0]} has "{cells[wrong].iloc[0]}".\n'
            "Write train or test in every row."
        )
    reserved = words.isin(RESERVED_WORDS)
    if (torn := reserved.groupby(cohort.patients).transform("nunique") > 1).any():
        raise EyefoldError(
            f"{place}: patients {listing(cohort.rows['patient'][torn].unique())} are in both train and test.\n"
            "Keep each patient on one side."
        )
    return reserved.to_numpy()


def accelerator_of(config: Config) -> str:
    return validated(TrainerSettings, config["trainer"], "trainer").accelerator
