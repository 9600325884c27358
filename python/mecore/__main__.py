"""`python -m mecore` is `mecore`."""

import sys

from mecore.cli import main

if __name__ == "__main__":
    sys.exit(main())
