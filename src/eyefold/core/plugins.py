"""Import the user's own code. Only a command line, or a run opened with trust, may ask for this."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from eyefold.core.errors import EyefoldError


def import_target(target: str, key: str) -> Any:
    """The object `package.module.Name`, looked for among installed packages and then in the working folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise EyefoldError(
            f"{key}={target} cannot be imported ({error}).\n"
            "Write it as module.Name, with the module installed or in the working folder."
        ) from error


def require_trust(target: str, folder: Path, trust: bool) -> None:
    if not trust:
        raise EyefoldError(
            f"The model in {folder} needs code that is not part of eyefold: {target}.\n"
            "If you trust the run and that code, add trust=true."
        )
