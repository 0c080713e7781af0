"""Learning curves always go to CSV, and on request to TensorBoard or W&B.

Trackers get numbers and model settings only: never an id, an image, a row or a path.
"""

import importlib.util
import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from eyefold.core.errors import EyefoldError
from eyefold.runs.files import read_json, write_json, write_table

Curve = list[dict[str, float]]


@dataclass(frozen=True)
class LoggerSettings:
    kind: Literal["csv", "tensorboard", "wandb"]
    project: str | None = None
    entity: str | None = None
    offline: bool = False


def log_path(folds: Path, set_name: str, method: str | None) -> Path:
    """`method` is None for the main one."""
    return folds / set_name / ("log.csv" if method is None else f"log_{method}.csv")


def require_logger(settings: LoggerSettings) -> None:
    if settings.kind == "tensorboard" and not importlib.util.find_spec("tensorboard"):
        raise EyefoldError(
            'logger=tensorboard needs the extra "tensorboard".\nInstall it with: pip install ".[tensorboard]"'
        )


class Tracker:
    def __init__(self, settings: LoggerSettings, folds: Path, group: str, config: dict[str, Any]) -> None:
        self.settings, self.folds, self.group, self.config = settings, folds, group, config
        self.name: str | None = None
        self.run: Any = None

    def log(self, method: str | None, set_name: str, curve: Curve) -> None:
        if "/inner" in set_name:
            return
        path = log_path(self.folds, set_name, method)
        write_table(path, pd.DataFrame(curve))
        if self.settings.kind == "csv":
            return
        name, record = "_".join(filter(None, (method, set_name.replace("/", "_")))), path.with_suffix(".sent.json")
        sent = read_json(record) if record.exists() else 0
        for point in curve[sent:]:
            self._send(name, {key: value for key, value in point.items() if key != "epoch"}, int(point["epoch"]))
        write_json(record, max(len(curve), sent))

    def summarise(self, values: dict[str, float], curves: dict[str, pd.DataFrame]) -> None:
        if self.settings.kind == "csv":
            return
        self._send("summary", values, 0)
        for name, curve in curves.items():
            if self.settings.kind == "wandb":
                # As a series of steps: a wandb.Table would be staged as a file, with its local path.
                x, y = (f"{name}/{column}" for column in curve.columns)
                self.run.define_metric(y, step_metric=x)
                for point in curve.to_numpy().tolist():
                    self.run.log(dict(zip((x, y), point, strict=True)))
            else:
                for across, up in curve.to_numpy():
                    self.run.add_scalar(
                        f"{name}/{curve.columns[1]} by {curve.columns[0]} in percent", up, round(100 * across)
                    )

    def close(self) -> None:
        """An unfinished W&B run would swallow the next one."""
        if self.run is not None:
            self.run.finish() if self.settings.kind == "wandb" else self.run.close()
        self.name = self.run = None

    def _send(self, name: str, values: dict[str, float], step: int) -> None:
        if name != self.name:
            self.close()
            self.name, self.run = (
                name,
                self._open_wandb(name) if self.settings.kind == "wandb" else self._open_tensorboard(name),
            )
        if self.settings.kind == "wandb":
            self.run.log(values, step=step)
            return
        for key, value in values.items():
            self.run.add_scalar(key, value, step)
        self.run.flush()

    def _open_tensorboard(self, name: str) -> Any:
        from torch.utils.tensorboard import SummaryWriter

        return SummaryWriter(self.folds.parent / "tensorboard" / name)

    def _open_wandb(self, name: str) -> Any:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        # Left alone, wandb sends the command line, the working folder, the host, git details and the console.
        private = wandb.Settings(
            silent=True,
            console="off",
            host="unknown",
            program="eyefold",
            program_abspath="eyefold",
            program_relpath="eyefold",
            disable_git=True,
            disable_code=True,
            disable_job_creation=True,
            x_disable_meta=True,
            x_disable_stats=True,
            x_disable_machine_info=True,
            x_save_requirements=False,
        )
        try:
            return wandb.init(
                project=self.settings.project,
                entity=self.settings.entity,
                group=self.group,
                job_type="summary" if name == "summary" else "fold",
                name=name,
                id=f"{self.group}-{name}",
                resume="allow",
                mode="offline" if self.settings.offline else None,
                dir=self.folds.parent,
                config=self.config,
                save_code=False,
                settings=private,
            )
        except wandb.Error as error:
            raise EyefoldError(
                f"W&B could not start a run ({error}).\n"
                "Run `wandb login`, or add logger.offline=true; the run goes on from here."
            ) from error


def new_group() -> str:
    """A random name for a run's W&B group: anything made from the data could say something about it."""
    return secrets.token_hex(4)
