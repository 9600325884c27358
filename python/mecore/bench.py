"""`python -m mecore.bench` is `mecore bench`."""

import sys

from mecore.cli import main

if __name__ == "__main__":
    sys.exit(main(["bench", *sys.argv[1:]]))
