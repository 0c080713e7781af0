"""A quiet Lightning trainer on the chosen device, whose checkpoints survive any interruption."""

import io
import logging
import re
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.plugins.io import TorchCheckpointIO
from torch.multiprocessing import ProcessRaisedException

from eyefold.core.errors import DivergedError, EyefoldError
from eyefold.runs.files import write_bytes


class AtomicCheckpoints(TorchCheckpointIO):
    """Lightning's own saving goes through the system's temporary folder, which is not atomic across disks."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        write_bytes(Path(path), buffer.getbuffer())


@contextmanager
def quiet_trainer(**options: Any) -> Iterator[lightning.Trainer]:
    """A new trainer, since a reused one keeps its epoch count. Ctrl-C reaches the caller as itself."""
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
    levels, on_interrupt = [logger.level for logger in loggers], signal.getsignal(signal.SIGINT)
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            yield lightning.Trainer(
                logger=False,
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
                # Without an environment, Lightning would act on Slurm's variables inside a launcher's job.
                plugins=[AtomicCheckpoints(), LightningEnvironment()],
                **options,
            )
    except SystemExit:  # how Lightning answers Ctrl-C and SIGTERM
        raise KeyboardInterrupt from None
    except ProcessRaisedException as error:  # from a DDP process, as text
        ours = re.search(r"eyefold\.core\.errors\.(\w+): (.*)", str(error), re.DOTALL)
        if not ours:
            raise
        raise (DivergedError if ours[1] == "DivergedError" else EyefoldError)(ours[2].strip()) from None
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
        if threading.current_thread() is threading.main_thread() and on_interrupt is not None:
            signal.signal(signal.SIGINT, on_interrupt)
