"""4DME's grey video: gray_micro/S08/S08_002_01_1/, and 4DME_Labelling_Micro_release v1.xlsx."""

from mecore.datasets.benchmarks.annotations import (
    read_annotation,
    sheet_rows,
    subject_in,
    subject_number,
)
from mecore.datasets.benchmarks.download import Benchmark, Download
from mecore.datasets.benchmarks.joining import Sources, join_clips, needed_sheets, origin_remark
from mecore.datasets.classes import SEVERAL, ClassSet, every_label, only_labels
from mecore.datasets.dataset import Dataset

_FPS = 60
_SUBJECT = "S{:02}"
_SHEET = r"4dme.?label+ing.?micro"
# S13_1st and S13_2nd are two sittings of one person.
_CLIP = r"S\d\d(_1st|_2nd)?_\d{3}(_\d+)+"
_THREE = {"negative": 127, "positive": 34, "surprise": 29}
_FIVE = _THREE | {"others": 31, "repression": 6}
_PAIRS = {
    "positive+surprise": 14,
    "negative+surprise": 8,
    "positive+repression": 8,
    "negative+repression": 7,
    "repression+surprise": 3,
}


def _recognises(download: Download) -> bool:
    return bool(download.matching(_CLIP) and download.sheets(_SHEET))


def load(download: Download) -> Dataset:
    """The micro-expressions, with or without a level of subjects. A clip may have two emotions."""
    sheets = needed_sheets(download, "4dme", _SHEET)
    clips = [clip for clip in download.matching(_CLIP) if "gray_macro" not in str(clip).lower()]
    tree = download.one_tree(clips, 0)
    if subject_number(tree.path.name) is not None:
        tree = tree._replace(path=tree.path.parent)
    sources = Sources(tree, lambda path: f"{path.name[:3].upper()}/{path.name}", _FPS)
    annotations = [
        read_annotation(row, subject_in(row, _SUBJECT)) for row in sheet_rows(sheets[-1])
    ]
    for annotation in annotations:
        annotation.label = "+".join(sorted(name.strip() for name in annotation.label.split("+")))
    return join_clips("4dme", annotations, sources, [origin_remark(sources, sheets)])


BENCHMARK = Benchmark(
    "4dme",
    _recognises,
    load,
    {
        SEVERAL: ClassSet(published=(_FIVE | _PAIRS,), several=True),
        "5": only_labels(_FIVE),
        "3": only_labels(_THREE),
        "all": every_label(_FIVE | _PAIRS),
    },
    sheet_name=_SHEET,
)
