"""`python -m mecore` is `mecore`."""

from mecore.cli import start

if __name__ == "__main__":
    start()
