"""`eyefold train` and `eyefold tune`: read, fit, assess, render."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from eyefold.commands.config import Config
from eyefold.commands.fitting import fit_tasks, logged_as, tracker_for
from eyefold.commands.launching import launch, require_launcher, stop_old_jobs
from eyefold.commands.preparation import Prepared, Task, prepare
from eyefold.commands.run import BASELINES, FOLDS, MODEL, PREDICTION_FILES, SEEN, Run
from eyefold.commands.terminal import progress_display, say, show
from eyefold.core.errors import EyefoldError, counted
from eyefold.core.protocols import Predictions
from eyefold.engine.by_image import with_real_patients
from eyefold.engine.folds import out_of_fold
from eyefold.engine.tracking import log_path, new_group
from eyefold.readers.cohorts import input_of
from eyefold.report.page import REPORT, write_report
from eyefold.runs.files import link_or_copy, publishing, read_table, write_table, write_text
from eyefold.runs.folder import existing_record, locked, new_folder, read_record, runs_like, write_record
from eyefold.studies.cohort_section import size_of
from eyefold.studies.protocol import Evidence, Trained


def main(config: Config) -> Run:
    if launcher := config["request"].launcher:
        require_launcher(launcher)
    prepared = prepare(config)
    with claimed(prepared) as folder:
        if launcher:
            launch([(prepared, folder)], launcher)
        return complete(prepared, folder)


@contextmanager
def claimed(prepared: Prepared) -> Iterator[Path]:
    """Lock the run's folder: `out`, or else that of the same command before, or else a new one."""
    config, report, twins = prepared.config, asdict(prepared.settings.report), []
    report["by"] = list(report["by"])
    if config["out"]:
        folder = Path(config["out"]).expanduser()
    else:
        twins = runs_like(Path("checkpoints") / config["experiment"], prepared.identity)
        same = [path for path, record in twins if not record["finished"] or record["report"] == report]
        folder = same[0] if same else new_folder(Path("checkpoints") / config["experiment"])
    if (record := existing_record(folder, prepared.identity)) and record["finished"]:
        if record["report"] != report:
            raise EyefoldError(
                f"{folder} holds this run, finished with other report.* keys, and is never overwritten.\n"
                "Choose another folder with out=."
            )
        yield folder
        return
    with locked(folder):
        record = existing_record(folder, prepared.identity)  # again, now that nobody else can change it
        if not (record and record["finished"]):
            say(f"{'Resuming' if record else 'Training in'} {folder}")
            _begin(prepared, folder, {"report": report, "group": record["group"] if record else new_group()})
            if twins and not record and (twins[0][0] / FOLDS).is_dir():
                # Only the report differs from a finished run, so its fitted folds serve.
                with publishing(folder / FOLDS) as staging:
                    shutil.copytree(
                        twins[0][0] / FOLDS,
                        staging,
                        dirs_exist_ok=True,
                        copy_function=lambda a, b: link_or_copy(Path(a), Path(b)),
                    )
        yield folder


def _begin(prepared: Prepared, folder: Path, fields: dict[str, Any]) -> None:
    stop_old_jobs(folder)
    data = asdict(prepared.settings.data)
    data |= {key: str(Path(data[key]).expanduser().resolve()) for key in ("path", "table") if data[key]}
    fields |= {
        "study": prepared.config["study"],
        "identity": prepared.identity,
        "fingerprint": prepared.identity["data"],
    }
    write_record(folder, fields | {"input": asdict(input_of(prepared.cohort)), "data": data}, finished=False)
    record = {key: value for key, value in prepared.config.items() if key != "request"}
    write_text(folder / "config.yaml", yaml.safe_dump(record, sort_keys=False, allow_unicode=True))
    write_table(folder / "splits.csv", _splits_table(prepared))
    write_table(folder / SEEN, prepared.seen)


def _splits_table(prepared: Prepared) -> pd.DataFrame:
    patients, parts = prepared.cohort.rows["patient"], []
    for split in prepared.tasks[0].splits:
        sides = {
            "train": patients.iloc[split.train],
            "test": patients.iloc[split.test],
            "reserved": prepared.reserved.rows["patient"],
        }
        parts += [
            pd.DataFrame({"repeat": split.repeat, "fold": split.fold, "patient": ids.unique(), "role": role})
            for role, ids in sides.items()
        ]
    return pd.concat(parts)


def complete(prepared: Prepared, folder: Path) -> Run:
    """Finish a claimed run, from wherever it stands."""
    if (record := read_record(folder))["finished"]:
        say(f"This run is already finished, in {folder}.", record["summary"]["headline"], f"Report: {folder / REPORT}")
        return Run(folder, trust=prepared.own_code)
    _introduce(prepared)
    with progress_display() as progress:
        models = fit_tasks(prepared, folder, progress)
        progress(1, "Scoring and writing the report")
        each = [_predictions(prepared, task, models[task.candidate.name]) for task in prepared.tasks]
        predictions = {level: pd.concat([one[level] for one in each], ignore_index=True) for level in each[0]}
        for level, frame in predictions.items():
            write_table(folder / PREDICTION_FILES[level], frame)
        final = _save_final(prepared, prepared.final_task, models, folder / MODEL)
        for task in (task for task in prepared.tasks if task.candidate.baseline):
            _save_final(prepared, task, models, folder / BASELINES / task.candidate.name)
        trained = {
            task.candidate.name: _trained(prepared, task, models[task.candidate.name], folder)
            for task in prepared.tasks
        }
        settings = prepared.settings
        evidence = Evidence(
            prepared.cohort, predictions, trained, final, settings.cv, settings.report, settings.seed, folder / FOLDS
        )
        findings = prepared.study.findings(evidence)
        report, summary = write_report(findings, folder), prepared.study.summary(evidence, findings)
        with closing(tracker_for(prepared, folder)) as tracker:
            scores = {
                f"{name}{'' if part == 'value' else '_' + part}": value
                for name, parts in summary["performance"].items()
                for part, value in parts.items()
                if value is not None
            }
            tracker.summarise(
                scores, prepared.study.curves(predictions, summary["method"]) if settings.logger.kind != "csv" else {}
            )
        write_record(folder, record | {"summary": summary}, finished=True)
    show(findings, report)
    return Run(folder, trust=prepared.own_code)


def _introduce(prepared: Prepared) -> None:
    cohort, task = prepared.cohort, prepared.final_task
    where = ""
    if cohort.images is not None and prepared.config["model"]["kind"] == "network":
        from eyefold.engine.devices import choose_device

        where = f", {len(cohort):,} scans, on the {choose_device(prepared.hardware.accelerator).upper()}"
    left_out = [f"Left out: {counted(len(each.rows), 'row')} {each.reason}." for each in cohort.provenance.exclusions]
    say(f"{task.candidate.title}: {size_of(cohort)}{where}.", *left_out, *cohort.provenance.notes)
    if cost := prepared.study.expected_cost(cohort, len(task.sets) + task.candidate.refit):
        say(cost)


def _predictions(prepared: Prepared, task: Task, models: list[Any]) -> Predictions:
    predictions = out_of_fold(task.candidate.name, models[: len(task.splits)], task.cohort, task.splits)
    return predictions if task.cohort is prepared.cohort else with_real_patients(predictions, prepared.cohort)


def _save_final(prepared: Prepared, task: Task, models: dict[str, list[Any]], folder: Path) -> Any:
    own = models[task.candidate.name]
    final = own[-1] if task.candidate.refit else prepared.study.final_model(own)
    with publishing(folder) as staging:
        final.save(staging)
    return final


def _trained(prepared: Prepared, task: Task, models: list[Any], folder: Path) -> Trained:
    logs = [log_path(folder / FOLDS, each.name, logged_as(prepared, task)) for each in task.sets]
    return Trained(
        task.candidate.title,
        task.splits,
        models[: len(task.splits)],
        [read_table(path, []) for path in logs if path.exists()],
        *models[len(task.splits) :],
    )
