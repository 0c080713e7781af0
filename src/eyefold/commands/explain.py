"""`eyefold explain`: Grad-CAM for images and SHAP for tables, each row by a model that never saw it."""

from pathlib import Path

from eyefold.commands.config import Config
from eyefold.commands.outputs import claimed_output, output_folder, required_path
from eyefold.commands.preparation import accelerator_of
from eyefold.commands.run import open_run
from eyefold.commands.terminal import progress_display, show
from eyefold.report.page import write_report
from eyefold.studies.protocol import ExplainSettings


def main(config: Config) -> Path:
    run = open_run(required_path(config, "run", "checkpoints/my_run"), trust=config["trust"] is True)
    out = output_folder(config, "explain")
    data = config["data"]
    if data["where"] and not data["path"]:
        data = run.record["data"] | {"where": [*run.record["data"]["where"], *data["where"]]}
    cohort = run.new_data(data, labelled=False) if data["path"] else run.own_data()
    held_out, settings = (
        run.held_out(cohort, accelerator_of(config)),
        ExplainSettings(config["layer"], config["target"]),
    )
    with claimed_output(out, "explain"), progress_display() as progress:
        findings = run.study.explain(run.opened(), held_out, settings, out, progress)
        page = write_report(findings, out)
    show(findings, page)
    return page
