"""Telling which kind of dataset a path holds."""

import re
from pathlib import Path

from mecore._checks import one_of
from mecore._files import PathLike
from mecore.datasets.benchmarks import BENCHMARKS
from mecore.datasets.benchmarks.download import Download
from mecore.datasets.elan import ELAN_SUFFIX, elan_files
from mecore.datasets.folders import holds_clip_folders
from mecore.datasets.grids import TABLES
from mecore.datasets.tables import tables_in

KINDS = ("table", "folders", "elan", *BENCHMARKS)
_KINDS_WITHOUT_SHEETS = ("folders", "elan", "smic", "afew")


def identify(
    path: Path, kind: str | None, annotations: PathLike | None, variant: str | None
) -> tuple[str, Download]:
    """The kind, as given or as recognised, and the folder to read with all that the user said."""
    sheet = None if annotations is None else Path(annotations)
    for given in (path, sheet):
        if given and not given.exists():
            raise FileNotFoundError(f"{given}: no such file or folder")
    download = Download(path, sheet, variant)
    if path.is_file():
        if path.suffix.lower() not in (*TABLES, ELAN_SUFFIX):
            raise ValueError(
                f"{path}: a dataset is a folder, a table ({', '.join(TABLES)}) or an ELAN file"
            )
        if sheet is not None:
            raise ValueError(f"{path} is a table itself, so the annotations {sheet} have no effect")
        download = Download(path.parent, path, variant)
        if kind in (None, "elan") and not _is_benchmark_sheet(path):
            kind = "table"

    kind = _recognise(download) if kind is None else kind.lower()
    one_of("kind", kind, KINDS)
    if sheet is not None and kind in _KINDS_WITHOUT_SHEETS:
        raise ValueError(
            f"{path} is read as {kind}, which has no sheet; to use {sheet}, give it as the dataset"
        )
    _check_variant(kind, download)
    return kind, download


def _check_variant(kind: str, download: Download) -> None:
    variants = BENCHMARKS[kind].variants if kind in BENCHMARKS else ()
    for word in download.words():
        if not variants:
            raise ValueError(f"a dataset of the kind {kind} has no variants, such as {word!r}")
        one_of(f"a variant of {kind}", word, variants)


def _is_benchmark_sheet(path: Path) -> bool:
    return any(_is_sheet_of(kind, path) for kind in BENCHMARKS)


def _is_sheet_of(kind: str, path: Path) -> bool:
    pattern = BENCHMARKS[kind].sheet_name
    return bool(pattern and re.search(pattern, path.name, re.I))


def _recognise(download: Download) -> str:
    sheet = download.annotations
    if sheet is None and tables_in(download.root):
        return "table"
    found = [kind for kind, benchmark in BENCHMARKS.items() if benchmark.recognises(download)]
    if sheet is not None and len(found) > 1:
        found = [kind for kind in found if _is_sheet_of(kind, sheet)] or found
    if "megc2019" in found:
        return "megc2019"
    if len(found) > 1:
        raise ValueError(
            f"{download.root} holds {' and '.join(found)}; choose one with kind=, "
            "or list their folders to combine them"
        )
    if found:
        return found[0]
    if sheet is not None:
        return "table"
    if holds_clip_folders(download.root) or not elan_files(download.root):
        return "folders"
    if (download.root / "events.csv").exists():
        raise ValueError(
            f"{download.root} holds a review. Give the table that you exported from its page, "
            "or its events.csv; for the ELAN files, say --kind elan"
        )
    return "elan"
