"""`eyefold evaluate`: the frozen model, calibration and threshold on patients that the run never saw."""

from dataclasses import replace

import numpy as np
import pandas as pd

from eyefold.commands.config import Config
from eyefold.commands.outputs import claimed_output, output_folder, required_path
from eyefold.commands.overlap import without_seen
from eyefold.commands.preparation import accelerator_of
from eyefold.commands.run import BASELINES, PREDICTION_FILES, Run, open_run
from eyefold.commands.terminal import progress_display, show
from eyefold.core.cohort import Cohort
from eyefold.core.errors import EyefoldError
from eyefold.core.validation import validated
from eyefold.engine.folds import with_origin
from eyefold.engine.loading import load_model
from eyefold.report.page import write_report
from eyefold.runs.files import write_table
from eyefold.studies.protocol import MAIN, HeldOut, ReportSettings
from eyefold.studies.subgroups import subgroups


def main(config: Config) -> pd.DataFrame:
    run = open_run(required_path(config, "run", "checkpoints/my_run"), trust=config["trust"] is True)
    out, report = output_folder(config, "evaluate"), validated(ReportSettings, config["report"], "report")
    cohort, external = _cohort(run, config)
    cohort = run.study.included(cohort)
    absent = [name for label, name in enumerate(cohort.classes) if label not in cohort.labels]
    if absent and run.study.needs.classes != "optional":
        raise EyefoldError(
            f'This data has no eye of class "{absent[0]}", so it cannot be evaluated.\n'
            "Use `eyefold predict` to score it."
        )
    for name in report.by:
        subgroups(cohort, name)
    models = {MAIN: run.model(accelerator_of(config))}
    models |= {
        path.name: load_model(path)
        for path in sorted((run.folder / BASELINES).glob("[!.]*"))
        if path.name != "age" or _has_age(run, cohort)
    }
    if "age" in models:
        cohort = replace(
            cohort,
            columns=cohort.columns.assign(**{run.expects.roles["age"]: cohort.columns[cohort.provenance.roles["age"]]}),
        )
    with claimed_output(out, "evaluate"), progress_display() as progress:
        progress(0, "Scoring and writing the report")
        each = [
            {level: with_origin(frame, name, 1, 0) for level, frame in model.predict(cohort).items()}
            for name, model in models.items()
        ]
        predictions = {level: pd.concat([one[level] for one in each], ignore_index=True) for level in each[0]}
        scored = HeldOut(cohort, [(np.arange(len(cohort)), models[MAIN])])
        findings = run.study.evaluate(run.opened(), scored, predictions, report, external)
        for level, frame in predictions.items():
            write_table(out / PREDICTION_FILES[level], frame)
        page = write_report(findings, out)
    show(findings, page)
    return findings.metrics


def _has_age(run: Run, cohort: Cohort) -> bool:
    return "age" in run.expects.roles and "age" in cohort.provenance.roles


def _cohort(run: Run, config: Config) -> tuple[Cohort, bool]:
    """The rows to score, and whether they are external."""
    reserved, trained = (set(run.seen["patient"][run.seen["role"] == role]) for role in ("reserved", "trained"))
    if not config["data"]["path"] and not reserved:
        raise EyefoldError(
            f"{run.folder} reserved no patients.\nGive external data with data.path=, or train with cv.test=0.2."
        )
    cohort = run.new_data(config["data"], labelled=True) if config["data"]["path"] else run.own_data()
    # The run's own data, moved, is not external.
    moved = (
        reserved
        and reserved | trained <= set(cohort.rows["patient"])
        and cohort.rows["digest"].isin(run.seen["digest"]).all()
    )
    if moved or not config["data"]["path"]:
        return cohort.without(~cohort.rows["patient"].isin(reserved).to_numpy(), "of patients used for training"), False
    return without_seen(cohort, run.seen, config["overlap"], f"The run {run.folder}"), True
