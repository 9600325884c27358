"""CASME II: sub01/EP02_01f/img46.jpg, and CASME2-coding-<date>.xlsx."""

from pathlib import Path

from mecore.datasets.benchmarks.common import (
    Benchmark,
    ClassSet,
    Download,
    grouped,
    load_sheet,
    same,
)
from mecore.datasets.dataset import Dataset

THREE = grouped(negative="disgust repression", positive="happiness", surprise="surprise")
_2014 = {"others": 99, "disgust": 63, "happiness": 32, "repression": 27, "surprise": 25}
_2019 = _2014 | {"surprise": 28}
_FIVE = same(_2019, _2014)
_ALL = ClassSet(None, (_2019 | {"sadness": 4, "fear": 2}, _2014 | {"sadness": 7, "fear": 2}))
_THREE = ClassSet(THREE, tuple({"negative": 90, "positive": 32, "surprise": n} for n in (28, 25)))


def _clips(download: Download) -> list[Path]:
    return download.matching(r"sub\d+/EP[^/]+", r"(reg_)?img\d")


def load(download: Download) -> Dataset:
    return load_sheet(
        download, "casme2", r"casme.?(2|ii).?(coding|label)", _clips(download), "sub{:02}", 200
    )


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
    },
)
