"""Turn a section of the config into its frozen dataclass, or into one clear error."""

from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from eyefold.core.errors import EyefoldError

Settings = TypeVar("Settings")


def validated(kind: type[Settings], values: Any, key: str = "") -> Settings:
    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(str(part) for part in (key, *problem["loc"]) if part != "")
        if problem["type"] == "missing":
            raise EyefoldError(f"{name} is not set.\nGive it a value, as in {name}=…") from None
        raise EyefoldError(
            f"{name}={problem['input']} is not allowed.\n{problem['msg'].replace('Input', 'It')}."
        ) from None
