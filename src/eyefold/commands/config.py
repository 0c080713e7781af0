"""Compose the config files with Hydra, and apply a request to them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from eyefold.commands.request import LIST_KEYS, OPEN_KEYS, TEXT_KEYS, Request, as_text
from eyefold.core.errors import EyefoldError, suggestion

Config = dict[str, Any]
_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package when installed from a wheel; beside `src` in a checkout.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
TRAINING_GROUPS = ("experiment", "model", "augment", "cv", "trainer", "logger", "search", "data")


def resolve(request: Request) -> Config:
    """The whole config as plain values; for training, with the `request`, `experiment` and other models' configs."""
    search = {}
    if request.command == "tune" and "search" not in request.values:
        plain = _composed(
            replace(request, values={k: v for k, v in request.values.items() if not k.startswith("search.")})
        )[0]
        name = plain["model"].get("name")
        own = name if name in _options("search", request) else plain["model"].get("kind")
        search = {} if "search" in plain else {"search": own}
    config, choices = _composed(replace(request, values=search | request.values))
    if request.command not in ("train", "tune"):
        return config

    def other_model(name: Any, inherited: dict[str, Any]) -> Config:
        other = _composed(Request("train", inherited | {"model": name}))[0]
        if "size" in other["model"] and "model.size" in request.values:
            other["model"]["size"] = request.values["model.size"]
        return {"model": other["model"], "augment": other["augment"]} | {
            "trainer": {"max_epochs": other["trainer"]["max_epochs"]},
            "data": {"batch_size": other["data"]["batch_size"]},
        }

    shared = {key: value for key, value in request.values.items() if not key.startswith(("model.", "search"))}
    names = config["comparators"] if isinstance(config["comparators"], list) else [config["comparators"]]
    folder = {key: value for key, value in request.values.items() if key == "config_dir"}
    return config | {
        "comparators": {str(name): other_model(name, shared) for name in names},
        "table_model": other_model(config["table_model"], folder),
        "experiment": choices.get("experiment") or config["study"],
        "request": request,
    }


def describe_keys(request: Request) -> str:
    groups = [
        f"  {group}={'|'.join(_options(group, request))}"
        for group in _groups(request)
        if len(_options(group, request)) > 1
    ]
    keys = yaml.safe_dump(_composed(request)[0], sort_keys=False, allow_unicode=True)
    return "\n".join(
        [*(["Presets:", *groups, ""] if groups else []), "Keys (set one as data.path=… or cv.folds=10):", keys]
    )


def leaves(config: Config, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in config.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _groups(request: Request) -> tuple[str, ...]:
    return (
        TRAINING_GROUPS
        if request.command in ("train", "tune")
        else ("data",)
        if request.command in ("describe", "predict", "evaluate", "explain")
        else ()
    )


def _user_folder(request: Request) -> Path | None:
    if not (name := request.values.get("config_dir")):
        return None
    if not (folder := Path(name).expanduser().resolve()).is_dir():
        raise EyefoldError(f"The config folder {name} does not exist.\nCheck --config-dir.")
    return folder


def _options(group: str, request: Request) -> list[str]:
    return sorted(
        {
            path.stem
            for folder in filter(None, (CONF, _user_folder(request)))
            for path in (folder / group).glob("*.yaml")
        }
    )


def _composed(request: Request) -> tuple[Config, dict[str, Any]]:
    """The config, and the preset chosen for each group."""
    values = {key: value for key, value in request.values.items() if key != "config_dir"}
    overrides = []
    for group in _groups(request):
        if isinstance(values.get(group), dict):
            values |= dict(leaves(values.pop(group), f"{group}."))
        elif (option := values.pop(group, None)) is not None:
            if option not in _options(group, request):
                hint = " For another timm network, use model=resnet18 model.name=NAME." * (group == "model")
                hint += " Data goes in data.path." * (group == "data")
                raise EyefoldError(
                    f"There is no preset {group}={option}.\n{suggestion(str(option), _options(group, request))}{hint}"
                )
            overrides.append(f"{group}='{option}'")
    if folder := _user_folder(request):
        overrides.append("hydra.searchpath=['file://" + folder.as_posix().replace("'", "\\'") + "']")
    config, choices = _compose("train" if request.command == "tune" else request.command, overrides)
    from_files = {key: as_text(key, value) for key, value in leaves(config) if key in TEXT_KEYS | LIST_KEYS}
    for key, value in (from_files | values).items():
        set_key(config, key, value)
    if missing := [key for key, value in leaves(config) if value == "???"]:
        raise EyefoldError(f"{missing[0]} is not set.\nGive it a value, as in {missing[0]}=…")
    return config, choices


def _compose(name: str, overrides: list[str]) -> tuple[Config, dict[str, Any]]:
    # The caller may be a Hydra program itself.
    theirs, GlobalHydra.instance().hydra = GlobalHydra.instance().hydra, None
    try:
        with initialize_config_dir(str(CONF), version_base="1.3"):
            composed = compose(name, overrides, return_hydra_config=True)
        own = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
        config: Any = OmegaConf.to_container(own, resolve=True)
        return config, dict(composed.hydra.runtime.choices)
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise EyefoldError(f"The config files cannot be composed: {error}\nCorrect the file.") from error
    finally:
        GlobalHydra.instance().hydra = theirs


def set_key(config: Config, key: str, value: Any) -> None:
    open_key = next((each for each in OPEN_KEYS if key.startswith(each + ".")), None)
    *parents, name = [*open_key.split("."), key.removeprefix(open_key + ".")] if open_key else key.split(".")
    node: Any = config
    for parent in parents:
        node = node.get(parent) if isinstance(node, dict) else None
    if (
        not isinstance(node, dict)
        or not (name in node or open_key)
        or (isinstance(node.get(name), dict) and not isinstance(value, dict))
    ):
        known = [*dict(leaves(config)), *(group for group in TRAINING_GROUPS if "study" in config and "cv" in config)]
        # `epochs=5` is nearer to trainer.max_epochs than its spelling suggests.
        ending = [each for each in known if len(name) > 3 and each.casefold().endswith(name.casefold()) and each != key]
        raise EyefoldError(
            f"There is no key {key}.\n" + (f"Did you mean {ending[0]}?" if ending else suggestion(key, known))
        )
    if isinstance(node.get(name), dict) and key not in OPEN_KEYS and not open_key:
        for inner, each in value.items():
            set_key(config, f"{key}.{inner}", each)
    else:
        node[name] = value
