"""SAMM: 006/006_1_2/006_05562.jpg, and SAMM_Micro_FACS_Codes_v2.xlsx."""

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

THREE = grouped(
    negative="anger contempt disgust fear sadness", positive="happiness", surprise="surprise"
)
_FIVE = {"anger": 57, "happiness": 26, "other": 26, "surprise": 15, "contempt": 12}
# The Enhanced LCBP paper uses objective classes 1 to 5, under these names.
_OBJECTIVE = {"happiness": 24, "surprise": 13, "anger": 20, "disgust": 8, "sadness": 3}


def _clips(download: Download) -> list[Path]:
    return download.matching(r"\d{1,3}/\d{3}_\d+_\d+")


def load(download: Download) -> Dataset:
    return load_sheet(download, "samm", r"samm.*micro.?facs", _clips(download), "{:03}", 200)


BENCHMARK = Benchmark(
    "samm",
    _clips,
    load,
    {
        "5": same(_FIVE),
        "3": ClassSet(THREE, ({"negative": 92, "positive": 26, "surprise": 15},)),
        "all": ClassSet(None, (_FIVE | {"disgust": 9, "fear": 8, "sadness": 6},)),
        "elcbp": ClassSet(
            {f"objective {i}": name for i, name in enumerate(_OBJECTIVE, 1)}, (_OBJECTIVE,)
        ),
    },
)
