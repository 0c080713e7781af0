"""Which device trains, predicts and draws heatmaps."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from eyefold.core.errors import EyefoldError


def choose_device(accelerator: str) -> str:
    present: dict[str, Callable[[], bool]] = {"cuda": torch.cuda.is_available, "mps": torch.backends.mps.is_available}
    wanted = {"auto": ("cuda", "mps", "cpu"), "gpu": ("cuda", "mps")}.get(accelerator, (accelerator,))
    if device := next((name for name in wanted if name == "cpu" or present[name]()), None):
        return device
    raise EyefoldError(
        f"trainer.accelerator={accelerator}, but torch finds no such device.\nUse trainer.accelerator=auto."
    )


@contextmanager
def enough_memory() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "out of memory" not in str(error) and "can't allocate memory" not in str(error):
            raise
        raise EyefoldError(
            "The device ran out of memory.\nClose other programs, lower data.batch_size or model.size, "
            "or use trainer.accelerator=cpu if this was a GPU."
        ) from error
