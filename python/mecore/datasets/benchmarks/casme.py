"""The first CASME: sub01/EP01_5/EP01_5-113.jpg, and CASME-coded-<date>.xls."""

from dataclasses import replace
from pathlib import Path

from mecore.datasets.benchmarks.common import (
    Benchmark,
    ClassSet,
    Download,
    grouped,
    load_sheet,
    same,
)
from mecore.datasets.dataset import Dataset, Note

_FOUR = same({"tense": 69, "disgust": 44, "repression": 38, "surprise": 20})
_THREE = grouped(negative="disgust fear sadness", positive="happiness", surprise="surprise")


def _clips(download: Download) -> list[Path]:
    return download.matching(r"sub\d+/EP[^/]+", r"(reg_)?EP.*-\d")


def load(download: Download) -> Dataset:
    data = load_sheet(download, "casme", r"casme.?(1.?)?cod", _clips(download), "sub{:02}", 60)
    for i, entry in enumerate(data.entries):
        if entry.label == "comtempt":
            data.entries[i] = replace(entry, label="contempt")
            data.repairs.append(Note(entry.id, "the label comtempt is read as contempt"))
    return data


BENCHMARK = Benchmark(
    "casme",
    _clips,
    load,
    {
        "4": _FOUR,
        "3": ClassSet(_THREE),
        "all": ClassSet(),
        "elcbp": _FOUR,
        "ildnp-phog": ClassSet(_THREE | grouped(tense="repression tense")),
    },
)
