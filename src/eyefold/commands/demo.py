"""`eyefold demo`: a whole run on synthetic cups, small enough for a coffee break."""

from pathlib import Path

from eyefold.commands import api
from eyefold.commands.config import Config
from eyefold.commands.outputs import claimed_output, output_folder
from eyefold.commands.terminal import say
from eyefold.studies.diagnosis.synthetic import write_synthetic_cohort


def main(config: Config) -> None:
    with claimed_output(output_folder({"out": config["out"] or Path("checkpoints") / "demo"}, "demo"), "demo") as out:
        say(f"Generating 40 synthetic eyes in {out / 'synthetic_data'}")
        masks = write_synthetic_cohort(out / "synthetic_data") / "masks"
        api.train(data=masks, trainer={"max_epochs": 8}, out=out / "run")
