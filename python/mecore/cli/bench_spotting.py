"""`mecore bench --task spotting`."""

from argparse import Namespace
from typing import Any

from mecore.cli import options, values
from mecore.cli.terminal import say, show
from mecore.datasets.demo import demo_recordings
from mecore.datasets.loading_recordings import load_recordings
from mecore.datasets.recordings import Recordings
from mecore.evaluation.spotting import evaluate_spotting
from mecore.learning.tuning import refuse_both
from mecore.report.spotting_tables import score_tables, threshold_summary

_IDLE_OPTIONS = ("test", "sweep", "leak", "permutations", "score", "faces", "speed")
_UNTUNED_SETTINGS = ("min_duration", "max_duration", "detector")
# Keywords of `evaluate_spotting` that have an option of their own.
_NO_SETTINGS = ("data", "method", "tune", "skip_bad", "cache", "progress", "n_threads")


def run(arguments: Namespace) -> None:
    """Print the tables, and write the report if asked."""
    _refuse_idle_options(arguments)
    keywords = _keywords(arguments)
    data = _recordings(arguments)
    say(repr(data))
    if arguments.out:
        # Imported only now, since matplotlib is slow to load.
        from mecore.report.draft import check_folder
        from mecore.report.spotting import write_spotting_report

        check_folder(arguments.out, [data.as_dataset()], arguments.overwrite)

    result = evaluate_spotting(data, **keywords)
    tables = [table.text() for table in score_tables(result)]
    notes = "\n".join([threshold_summary(result), *result.notes])
    show("\n\n".join([*tables, notes]))
    if arguments.out:
        say(str(write_spotting_report(result, arguments.out, overwrite=arguments.overwrite)))


def _refuse_idle_options(arguments: Namespace) -> None:
    options.refuse_given(arguments, _IDLE_OPTIONS, "with --task spotting")
    if arguments.protocol not in (None, "loso"):
        raise ValueError(
            "--task spotting leaves one subject out at a time; it has no other protocol"
        )
    if not arguments.data:
        options.refuse_given(arguments, options.DATASET_OPTIONS, "on the demo; give DATA")


def _keywords(arguments: Namespace) -> dict[str, Any]:
    """Those of `evaluate_spotting`."""
    methods = options.method_names(arguments)
    if len(methods) > 1 or "all" in methods:
        raise ValueError("--task spotting takes one --method; the cache makes another run quick")
    settings = options.settings(arguments)
    tuned = values.each_once(arguments.tune)
    refuse_both(settings, tuned)
    if "threshold" in tuned:
        settings["threshold"] = tuned.pop("threshold")
    for name in _UNTUNED_SETTINGS:
        if name in tuned:
            raise ValueError(f"{name} cannot be tuned in spotting; fix it with --set")
    for name in _NO_SETTINGS:
        if name in settings:
            raise ValueError(f"there is no setting {name!r}; see mecore bench --help")
    return settings | {
        "method": methods[0] if methods else None,
        "tune": tuned,
        "face": arguments.face,
        "seed": arguments.seed,
        "skip_bad": arguments.skip_bad,
        "cache": not arguments.no_cache,
        "progress": True,
    }


def _recordings(arguments: Namespace) -> Recordings:
    if not arguments.data:
        return demo_recordings()
    if len(arguments.data) > 1:
        raise ValueError("--task spotting scores one dataset at a time")
    return load_recordings(arguments.data[0], **options.dataset_keywords(arguments))
