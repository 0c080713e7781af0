"""`eyefold export`: a run's final model as a bundle that runs without eyefold."""

from pathlib import Path

from eyefold.commands.config import Config
from eyefold.commands.outputs import required_path
from eyefold.commands.run import open_run
from eyefold.commands.terminal import progress_display, say
from eyefold.engine.export.bundle import write_bundle
from eyefold.runs.files import publishing
from eyefold.runs.folder import in_turn, require_free


def main(config: Config) -> Path:
    run = open_run(required_path(config, "run", "checkpoints/my_run"), trust=config["trust"] is True)
    out = required_path(config, "out", "results/bundle")
    require_free(out)
    with in_turn(out.absolute()), progress_display() as progress, publishing(out.absolute(), merge=True) as staging:
        require_free(out)  # again, now that nobody else can fill it
        progress(0, "Exporting and checking")
        difference = write_bundle(
            run.model(), run.expects, run.record["data"]["cup"], run.record["summary"], config["format"], staging
        )
    say(f"Exported to {out}. On generated eyes it agrees with `predict` to {max(difference, 1e-15):.0e}.")
    return out
