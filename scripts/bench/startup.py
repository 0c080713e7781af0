"""How long help and a mistyped key take, as a share of `import lightning`. Each is the median of five."""

import subprocess
import sys

from common import print_machine, print_row, seconds

COMMANDS = {
    "import lightning": ["-c", "import lightning"],
    "eyefold --help": ["-m", "eyefold", "--help"],
    "eyefold train --help": ["-m", "eyefold", "train", "--help"],
    "eyefold train data.pth=x": ["-m", "eyefold", "train", "data.pth=x"],
}

if __name__ == "__main__":
    print_machine("hydra-core")
    first = None
    for name, arguments in COMMANDS.items():
        taken = seconds(
            lambda arguments=arguments: subprocess.run([sys.executable, *arguments], capture_output=True, check=False),
            5,
        )
        print_row(name, taken, first := first or taken)
