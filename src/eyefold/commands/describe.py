"""`eyefold describe`: what a cohort looks like before any model."""

from pathlib import Path

from eyefold.commands.config import Config
from eyefold.commands.outputs import claimed_output, output_folder
from eyefold.commands.terminal import say, show
from eyefold.core.validation import validated
from eyefold.readers.cohorts import read_cohort
from eyefold.readers.settings import DataSettings
from eyefold.report.page import write_report
from eyefold.studies.diagnosis.description_report import description_findings


def main(config: Config) -> Path:
    out, cohort = output_folder(config, "describe"), read_cohort(validated(DataSettings, config["data"], "data"))
    say(*cohort.provenance.notes)
    findings = description_findings(cohort, config)
    with claimed_output(out, "describe"):
        page = write_report(findings, out)
    show(findings, page)
    return page
