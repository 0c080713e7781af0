"""Cross-validated models and publishable reports for eye research. docs/python.md lists the public names."""

import pkgutil
from typing import Any

from eyefold.core.errors import EyefoldError

# Imported on first use, so that `import eyefold` never waits for torch.
_PUBLIC = {
    **{
        name: f"eyefold.commands.api:{name}"
        for name in ("train", "sweep", "tune", "predict", "evaluate", "explain", "export", "compare", "describe")
    },
    "segment": "eyefold.commands.api:segment",
    "open_run": "eyefold.commands.run:open_run",
    "Run": "eyefold.commands.run:Run",
    "ImageClassifier": "eyefold.networks.image_module:ImageClassifier",
    "ModelBasedClustering": "eyefold.estimators.mixture.estimator:ModelBasedClustering",
    "write_synthetic_cohort": "eyefold.studies.diagnosis.synthetic:write_synthetic_cohort",
}
__all__ = ["EyefoldError", *_PUBLIC]


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'eyefold' has no attribute {name!r}")
    return pkgutil.resolve_name(_PUBLIC[name])


def __dir__() -> list[str]:
    return sorted(__all__)
