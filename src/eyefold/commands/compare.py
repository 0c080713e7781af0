"""`eyefold compare`: paired differences between runs on the same eyes."""

import pandas as pd

from eyefold.commands.config import Config
from eyefold.commands.outputs import claimed_output, output_folder
from eyefold.commands.run import open_run
from eyefold.commands.terminal import show
from eyefold.core.errors import EyefoldError
from eyefold.core.findings import Table
from eyefold.report.page import write_report


def main(config: Config) -> pd.DataFrame:
    runs = [open_run(folder, trust=config["trust"] is True) for folder in config["runs"]]
    if len({run.folder for run in runs}) < max(len(runs), 2) or len({run.record["study"] for run in runs}) > 1:
        raise EyefoldError("compare needs two or more different runs of one study.\nGive them as runs=[first,second].")
    out = output_folder(config, "compare")
    names = [run.folder.name for run in runs]
    if len(set(names)) < len(names):
        names = [f"{number} {name}" for number, name in enumerate(names, 1)]
    findings = runs[0].study.compare([run.opened(name) for run, name in zip(runs, names, strict=True)])
    with claimed_output(out, "compare"):
        show(findings, write_report(findings, out))
    tables = (block for section in findings.sections for block in section.blocks if isinstance(block, Table))
    return next(table.data for table in tables if table.name == "differences")
