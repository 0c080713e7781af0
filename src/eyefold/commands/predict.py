"""`eyefold predict`: score new eyes with a run's final model."""

import re
from pathlib import Path

import pandas as pd

from eyefold.commands.config import Config
from eyefold.commands.outputs import required_path
from eyefold.commands.preparation import accelerator_of
from eyefold.commands.run import open_run
from eyefold.commands.terminal import say
from eyefold.core.errors import EyefoldError, counted
from eyefold.runs.files import write_table
from eyefold.runs.folder import in_turn

PREDICTED = r",prediction,|,\"?predicted_.*,flags$"  # a class, or numbers


def main(config: Config) -> None:
    out = required_path(config, "out", "predictions.csv")
    table = predictions(config)
    flagged = int((table["flags"] != "").sum()) if "flags" in table else 0
    say(
        f"Scored {counted(len(table), config['level'])}: {out}"
        + f" ({flagged:,} flagged; see the flags column)" * bool(flagged)
    )


def predictions(config: Config) -> pd.DataFrame:
    run = open_run(required_path(config, "run", "checkpoints/my_run"), trust=config["trust"] is True)
    out = Path(config["out"]).expanduser() if config["out"] else None
    if out:
        _require_replaceable(out)
    model, cohort = run.model(accelerator_of(config)), run.new_data(config["data"], labelled=False)
    say(*(f"Left out: {counted(len(each.rows), 'row')} {each.reason}." for each in cohort.provenance.exclusions))
    say(*cohort.provenance.notes if cohort.images is not None else ())
    say(*(f"Caution: {each}" for each in run.record["summary"].get("cautions_in_use", ())))
    levels = model.predict(cohort)
    if config["level"] not in levels:
        raise EyefoldError(f"level={config['level']} is not allowed for this model.\nChoose from: {', '.join(levels)}.")
    table = levels[config["level"]]
    if (flags := run.study.flags(model, cohort)) is not None:
        table["flags"] = flags.to_numpy() if config["level"] == "eye" else flags.to_numpy()[cohort.eyes]
    if out:
        with in_turn(out):
            write_table(out, table)
    return table


def _require_replaceable(out: Path) -> None:
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise EyefoldError(f"out={out} is not the name of a CSV file.\nGive one, as in out=predictions.csv.")
    if out.exists():
        with out.open(encoding="utf-8-sig", errors="replace") as file:
            header = file.readline(4096)
        if header and not (header.startswith("patient,eye,visit,") and re.search(PREDICTED, header)):
            raise EyefoldError(
                f"{out} exists and is not an earlier prediction, so it is not overwritten.\nChoose another name."
            )
