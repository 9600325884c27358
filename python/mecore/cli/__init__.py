"""The `mecore` command. Results go to standard output, and all else to standard error."""

import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module

from mecore.cli.arguments import parse


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(argv)
    # The decoders' own complaints would stand beside our message, which names the clip.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings())
            warnings.showwarning = lambda message, *_, **__: print(
                f"mecore: {message}", file=sys.stderr
            )
            from mecore._parallel import cluster, openmp_threads

            stack.enter_context(openmp_threads(getattr(arguments, "threads", None)))
            if getattr(arguments, "scheduler", None):
                stack.enter_context(cluster(arguments.scheduler))
            module, function = arguments.run.split(".")
            return getattr(import_module(f"mecore.cli.{module}"), function)(arguments) or 0
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)
    except (ValueError, OSError, ImportError, MemoryError) as error:
        print(f"mecore: error: {str(error) or 'out of memory'}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nmecore: interrupted", file=sys.stderr, flush=True)
        # Files are complete or absent by now. Threads in the middle of a clip are not waited for.
        os._exit(128 + signal.SIGINT)
