"""`python -m mecore.bench` is `mecore bench`."""

import sys

from mecore.cli import start

if __name__ == "__main__":
    start(["bench", *sys.argv[1:]])
