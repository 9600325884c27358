"""DFME: sub0003_01/0.png, and a sheet each for training, test A and test B. Frames count from 0."""

import re
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from mecore.datasets.benchmarks.annotations import read_annotation, sheet_rows, subject_in
from mecore.datasets.benchmarks.download import TREES, Benchmark, Download
from mecore.datasets.benchmarks.joining import Sources, join_clips, needed_sheets
from mecore.datasets.classes import ClassSet, every_label, grouped
from mecore.datasets.dataset import Dataset

_SUBJECT = "sub{:04}"
_SHEET = r"dfme|^(train|test.?(data.?)?[ab])"
_CLIP = r"sub\d{4}_\d+"
_PUBLISHED_FOLDS = 10
_EMOTIONS = ("anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise")
_COUNTS = {
    "train": (161, 100, 548, 265, 206, 278, 298),
    "testa": (39, 34, 129, 62, 63, 46, 101),
    "testb": (41, 37, 58, 38, 42, 35, 48),
}
_SPLITS = {"train": "train", "testa": "validation", "testb": "test"}
_THREE = grouped(
    negative="anger contempt disgust fear sadness", positive="happiness", surprise="surprise"
)


def _recognises(download: Download) -> bool:
    return bool(download.matching(_CLIP) and download.sheets(_SHEET))


def load(download: Download) -> Dataset:
    """The clips of all sheets; or, with the variant testa or testb, that split."""
    sheets = {_part_of(sheet): sheet for sheet in needed_sheets(download, "dfme", _SHEET)}
    tree = download.one_tree(download.matching(_CLIP), 0)
    sources = Sources(tree, lambda path: f"{path.name[:7]}/{path.name}", fps=None)
    annotations = []
    part_of = {}
    for part, sheet in sheets.items():
        for row in sheet_rows(sheet, ("subject", "clip", "onset", "offset", "label", "fps")):
            annotations.append(read_annotation(row, subject_in(row, _SUBJECT)))
            part_of[annotations[-1].id] = part
    remark = f"Annotations come from {', '.join(sheet.name for sheet in sheets.values())}."
    data = join_clips("dfme", annotations, sources, [remark])
    data.entries = [replace(entry, split=_SPLITS.get(part_of[entry.id])) for entry in data.entries]

    tested = [word for word in download.words() if word in _SPLITS]
    if tested:
        data.protocol = "split"
        others = [row for row, id_ in enumerate(data.ids) if part_of[id_] not in ("train", *tested)]
        return data.without(dict.fromkeys(others, f"it is not in {' or '.join(tested)}"))
    if len({entry.subject for entry in data.entries}) >= _PUBLISHED_FOLDS:
        data.protocol = f"{_PUBLISHED_FOLDS}-fold"
    return data


def _part_of(sheet: Path) -> str:
    """train, testa or testb; empty for a sheet of the whole."""
    letters = re.sub(r"[^a-z]|data", "", sheet.stem.lower())
    return next((part for part in _SPLITS if part in letters), "")


def _published() -> tuple[dict[str, int], ...]:
    """The counts for each choice of sheets that a download may hold."""
    choices = [choice for size in (1, 2, 3) for choice in combinations(_COUNTS.values(), size)]
    totals = [map(sum, zip(*choice, strict=True)) for choice in choices]
    return tuple(dict(zip(_EMOTIONS, counts, strict=True)) for counts in totals)


_ALL = every_label(*_published())
BENCHMARK = Benchmark(
    "dfme",
    _recognises,
    load,
    {"7": _ALL, "3": ClassSet(_THREE), "all": _ALL},
    variants=(*TREES, "testa", "testb"),
    sheet_name=r"dfme|^(training|test[ab])_full",
)
