"""The `eyefold` command. It imports a command only once its keys are known to be right."""

import pkgutil
import sys

from eyefold.core.errors import EyefoldError, suggestion

COMMANDS = {
    "train": ("[experiment=…] [model=…] data.path=… [out=DIR]", "Cross-validate a model; -m runs a grid"),
    "tune": ("[search=…] [model=…] data.path=… [out=DIR]", "The same, tuning inside each fold"),
    "predict": ("run=DIR data.path=… out=FILE.csv", "Score new eyes"),
    "evaluate": ("run=DIR [data.path=…] out=DIR", "Validate on external data or the reserved patients"),
    "explain": ("run=DIR [data.path=…] out=DIR", "Grad-CAM for images, SHAP for tables"),
    "export": ("run=DIR [format=onnx|torch] out=DIR", "Write a model that runs without eyefold"),
    "compare": ("runs=[DIR,DIR,…] out=DIR", "Paired differences between runs"),
    "describe": ("data.path=… out=DIR", "The baseline table, each feature's ROC, and power"),
    "segment": ("data.path=… out=DIR", "Turn B-scans into cup masks and rim widths"),
    "demo": ("[out=DIR]", "Train on 40 synthetic eyes"),
}


def usage() -> str:
    lines = [f"  eyefold {name:<9}{keys:<48}{what}" for name, (keys, what) in COMMANDS.items()]
    return "\n".join(["Usage:", *lines, "", "`eyefold COMMAND --help` lists its keys and their defaults."])


def run(arguments: list[str]) -> None:
    if not arguments or arguments[0] in ("-h", "--help", "help"):
        return print(usage())
    command, *arguments = arguments
    if command == "--version":
        from importlib.metadata import version

        return print(f"eyefold {version('eyefold')}")
    if command not in COMMANDS:
        raise EyefoldError(f'There is no command "{command}".\n{suggestion(command, COMMANDS)}')
    from eyefold.commands.config import describe_keys, resolve
    from eyefold.commands.request import Request

    request = Request.parse(command, [argument for argument in arguments if argument not in ("-h", "--help")])
    if {"-h", "--help"} & set(arguments):
        keys, what = COMMANDS[command]
        return print(f"Usage: eyefold {command} {keys}\n{what}.\n\n{describe_keys(request)}")
    module = "sweep" if request.multirun else "train" if command == "tune" else command
    config = resolve(request.combinations()[0][1])
    pkgutil.resolve_name(f"eyefold.commands.{module}:main")(request if request.multirun else config)
    return None


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="replace")  # a console without × or µ must not end a run
    try:
        run(sys.argv[1:])
    except EyefoldError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        print("\nStopped. Run the same command again to go on from here.", file=sys.stderr)
        sys.exit(130)
