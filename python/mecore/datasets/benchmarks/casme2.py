"""CASME II: sub01/EP02_01f/img46.jpg, and CASME2-coding-<date>.xlsx."""

import re
from pathlib import Path

from mecore.datasets.benchmarks.annotations import (
    objective_class,
    objective_sets,
    read_annotation,
    sheet_rows,
    subject_in,
)
from mecore.datasets.benchmarks.download import Benchmark, Download
from mecore.datasets.benchmarks.joining import (
    Sources,
    by_subject_folder,
    join_clips,
    needed_sheets,
    origin_remark,
)
from mecore.datasets.classes import ClassSet, every_label, grouped, only_labels
from mecore.datasets.dataset import Dataset

THREE = grouped(negative="disgust repression", positive="happiness", surprise="surprise")
_FPS = 200
_SUBJECT = "sub{:02}"
_SHEET = r"casme.?(2|ii).?(coding|label)"
_OBJECTIVE_SHEET = r"casme.?(2|ii).?objective"
# The counts in the two versions of the sheet.
_2014 = {"others": 99, "disgust": 63, "happiness": 32, "repression": 27, "surprise": 25}
_2019 = _2014 | {"surprise": 28}
_FIVE = only_labels(_2019, _2014)
_ALL = every_label(_2019 | {"sadness": 4, "fear": 2}, _2014 | {"sadness": 7, "fear": 2})
_THREE_2019 = {"negative": 90, "positive": 32, "surprise": 28}
_THREE = ClassSet(THREE, (_THREE_2019, _THREE_2019 | {"surprise": 25}))


def _clips(download: Download) -> list[Path]:
    return download.matching(r"sub\d+/EP[^/]+", r"(reg_)?img\d")


def load(download: Download) -> Dataset:
    """The clips, with their objective classes if that second sheet is there."""
    sheets = needed_sheets(download, "casme2", _SHEET)
    sources = Sources(download.one_tree(_clips(download), 1), by_subject_folder(_SUBJECT), _FPS)
    annotations = [
        read_annotation(row, subject_in(row, _SUBJECT)) for row in sheet_rows(sheets[-1])
    ]
    objective = _objective_classes(download, sheets[-1])
    for annotation in annotations:
        if annotation.id.casefold() in objective:
            annotation.other_labels["objective"] = objective[annotation.id.casefold()]
    return join_clips("casme2", annotations, sources, [origin_remark(sources, sheets)])


def _objective_classes(download: Download, main_sheet: Path) -> dict[str, str]:
    beside = [
        p for p in main_sheet.parent.glob("*.xls*") if re.match(_OBJECTIVE_SHEET, p.name, re.I)
    ]
    sheets = download.tables(_OBJECTIVE_SHEET) or sorted(beside)
    if not sheets:
        return {}
    return {
        f"{subject_in(row, _SUBJECT)}/{row['clip']}".casefold(): objective_class(row)
        for row in sheet_rows(sheets[-1], ("subject", "clip", "objective"))
    }


BENCHMARK = Benchmark(
    "casme2",
    _clips,
    load,
    {
        "5": _FIVE,
        "3": _THREE,
        "all": _ALL,
        "elcbp": _FIVE,
        "ildnp-phog": _FIVE,
        "se-3dpcanet": _ALL,
        **objective_sets(25, 15, 99, 26, 20, 1, 69),
    },
    sheet_name=_SHEET,
)
