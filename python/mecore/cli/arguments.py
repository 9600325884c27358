"""The commands' arguments. This imports nothing heavy, so that --help is instant."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import mecore

_WORDS = {
    "true": True,
    "yes": True,
    "on": True,
    "false": False,
    "no": False,
    "off": False,
    "none": None,
}


def _parser() -> ArgumentParser:
    top = ArgumentParser(
        "mecore", description="Recognise micro-expressions and facial expressions in video."
    )
    top.add_argument("--version", action="version", version=f"mecore {mecore.__version__}")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: str, text: str) -> Callable[..., Any]:
        own = commands.add_parser(name, help=text, description=text[0].upper() + text[1:] + ".")
        own.set_defaults(run=run)
        return own.add_argument

    add = command(
        "bench", "scoring.bench", "score methods on a dataset, leaving one subject out at a time"
    )
    add("data", nargs="?", metavar="DATA", help="a folder or a table (default: the synthetic demo)")
    add("--method", action="append", help="a method, or all; can be repeated (default: fusion)")
    add(
        "--protocol",
        help="loso, 5-fold, split, megc2019; or, mixing subjects, "
        "random-third, random-quarter, random-5-fold, split-mixed",
    )
    add("--test", metavar="DATA", help="train on DATA and test on this second dataset")
    _choices(add, "--tune", "values to choose from on the inner folds")
    _choices(add, "--sweep", "values to print one row for each of")
    add("--leak", action="store_true", help="also score under random folds, which mix the subjects")
    add(
        "--permutations",
        type=int,
        default=0,
        metavar="N",
        help="test against N runs with shuffled labels",
    )
    add("--seed", type=int, default=0, help="of random splits and of the statistics")
    add("--out", metavar="DIR", help="write results, tables, figures and report.html there")
    add(
        "--faces",
        action="store_true",
        help="let the report show a clip before and after preparation",
    )
    add("--speed", action="store_true", help="measure the kernels on this machine instead")
    _extraction(add)

    add = command("inspect", "data.inspect", "show what was found, repaired and left out, and why")
    add("data", metavar="DATA", help="a folder or a table")
    _dataset(add)

    add = command("extract", "data.extract", "write every clip's features to a file")
    add("data", metavar="DATA", help="a folder or a table")
    add("--out", required=True, metavar="FILE", help=".npz, .mat, .csv, or .libsvm")
    add("--method", help="default: fusion")
    add("--model", help="a model whose learnt filters and selection are applied")
    _extraction(add)

    add = command("train", "models.train", "train a model on a whole dataset")
    add("data", metavar="DATA", help="a folder or a table")
    add("--out", required=True, metavar="FILE", help="such as model.mecore")
    add("--method", default="fusion", help="default: fusion")
    _choices(add, "--tune", "values to choose from on the inner folds")
    _extraction(add)

    add = command("predict", "models.predict", "classify clips with a model")
    add("model", metavar="MODEL")
    add("clips", nargs="+", metavar="CLIP", help="a video file or a frame folder")
    for name in ("onset", "apex", "offset"):
        add(f"--{name}", type=int, metavar="FRAME", help=f"the {name}'s frame number")
    add("--fps", type=float, help="the frame rate, where the clip does not give it")
    add("--crop", default="auto", choices=("auto", "face", "none"), help="auto: as in training")
    add("--json", action="store_true", help="print JSON")
    _threads(add)

    add = command("spot", "spotting.spot", "find candidate events in a long recording")
    add("video", metavar="VIDEO", help="a video file or a frame folder")
    add("--model", help="labels the events")
    add("--fps", type=float, help="the frame rate, which a frame folder needs")
    add("--min-duration", type=float, default=0.1, metavar="SECONDS", help="default: 0.1")
    add("--max-duration", type=float, default=1.0, metavar="SECONDS", help="default: 1")
    add("--threshold", type=float, default=1.0, help="the least score (default: 1)")
    add("--detector", default="cascade", choices=("cascade", "dlib"))
    add(
        "--truth",
        metavar="TABLE",
        help="score against its columns start and end, or onset and offset",
    )
    add("--json", action="store_true", help="print JSON")
    add("--csv", action="store_true", help="print CSV")
    add("--plot", metavar="FILE", help="draw the timeline to a .png, .pdf or .svg")
    add("--overwrite", action="store_true", help="replace an earlier plot")
    _threads(add)

    add = command("cache", "data.cache", "show where features are cached, and how many")
    add("--clear", action="store_true", help="delete them")
    return top


def parse(argv: Sequence[str] | None) -> Namespace:
    """`--set crop=none` is as good as `--crop none`: Python takes both kinds as keywords."""
    arguments = _parser().parse_args(argv)
    for key, value in list(getattr(arguments, "set", ())):
        if key in ("crop", "detector", "seed", "value_range") and hasattr(arguments, key):
            setattr(arguments, key, value)
            arguments.set.remove((key, value))
    return arguments


def _dataset(add: Callable[..., Any]) -> None:
    add("--kind", help="table, folders, smic, casme, casme2, samm, ck+, afew or megc2019")
    add("--annotations", metavar="FILE", help="the sheet, if it lies elsewhere")
    add(
        "--classes",
        type=_classes,
        help="all, a named set such as 3, a list a,b or a mapping a=x,b=x",
    )
    add(
        "--value-range",
        type=float,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="the values of black and white",
    )
    add("--variant", help="cropped, selected or raw; for SMIC also hs, vis or nir")


def _extraction(add: Callable[..., Any]) -> None:
    _dataset(add)
    add(
        "--set",
        action="append",
        default=[],
        type=_setting,
        metavar="KEY=VALUE",
        help="fix a setting, such as grid=6 or radius=4,1,1",
    )
    add("--crop", default="auto", choices=("auto", "face", "none"), help="whether to cut out faces")
    add("--detector", default="cascade", choices=("cascade", "dlib"))
    add("--skip-bad", action="store_true", help="leave out clips that cannot be used")
    add("--no-cache", action="store_true", help="neither read nor write cached features")
    add("--overwrite", action="store_true", help="replace what --out already holds")
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster to run on")
    _threads(add)


def _threads(add: Callable[..., Any]) -> None:
    add("--threads", type=int, metavar="N", help="default: all cores")


def _choices(add: Callable[..., Any], name: str, text: str) -> None:
    add(
        name,
        action="append",
        default=[],
        type=_values,
        metavar="KEY=A,B",
        help=f"{text}; + joins the parts of one",
    )


def _values(text: str) -> tuple[str, list[Any]]:
    key, _, values = (part.strip() for part in text.partition("="))
    if not key or not values:
        raise ArgumentTypeError(f"expected KEY=VALUE, not {text!r}")
    key = "C" if key == "c" else key.replace("-", "_")
    return key, [_value(each) for each in values.strip("()[]").split(",")]


def _setting(text: str) -> tuple[str, Any]:
    key, values = _values(text)
    return key, values[0] if len(values) == 1 else tuple(values)


def _value(text: str) -> Any:
    text = text.strip().lower()
    for convert in (int, float):
        with suppress(ValueError):
            return convert(text)
    parts = re.split(r"\+|(?<=\d)[x×](?=\d)", text)
    return tuple(map(_value, parts)) if len(parts) > 1 else _WORDS.get(text, text)


def _classes(text: str) -> Any:
    if "," not in text and "=" not in text:
        return text
    pairs = (each.partition("=") for each in text.split(","))
    return {old.strip(): new.strip() or None for old, _, new in pairs if old.strip()}
