"""CK+: S005/001/S005_001_00000011.png and Emotion/S005/001/*.txt. Clips end at the apex."""

from pathlib import Path

from mecore.datasets.benchmarks.download import Benchmark, Download
from mecore.datasets.classes import every_label, only_labels
from mecore.datasets.dataset import Dataset, Entry, Note
from mecore.io.clip import Clip
from mecore.io.images import list_frames

# In the order of their codes, from 1.
_COUNTS = {
    "anger": 45,
    "contempt": 18,
    "disgust": 59,
    "fear": 25,
    "happy": 69,
    "sadness": 28,
    "surprise": 83,
}
_LABELS = dict(enumerate(["neutral", *_COUNTS]))
_ALL = every_label(_COUNTS)


def _clips(download: Download) -> list[Path]:
    return download.matching(r"S\d{3}/\d{3}", r"S\d{3}_\d{3}_")


def load(download: Download) -> Dataset:
    """The sequences that have an emotion."""
    tree = download.one_tree(_clips(download), 1)
    places = Download(download.annotations) if download.annotations else download
    files = {
        f"{file.parents[1].name}/{file.parent.name}": file
        for file in places.files(r"_emotion\.txt$")
    }
    if not files:
        raise ValueError(f"{places.root}: CK+'s Emotion folder was not found; give annotations=")
    folders = {f"{clip.parent.name}/{clip.name}": clip for clip in tree.clips}
    entries = []
    for name, file in files.items():
        try:
            label = _LABELS[int(float(file.read_text(encoding="utf-8-sig")))]
        except (ValueError, KeyError, OverflowError):
            raise ValueError(f"{file}: expected one emotion code from 0 to 7") from None
        apex = max(list_frames(folders[name])) if name in folders else None
        clip = Clip(folders.get(name, tree.path / name), apex=apex)
        subject = name.split("/")[0]
        entries.append(
            Entry(name, clip, label, subject, corpus="ck+", cropped=tree.cropped, cohort="ck+")
        )
    unlabelled = [Note(name, "it has no emotion label") for name in folders if name not in files]
    return Dataset(entries, "ck+", "ck+", left_out=unlabelled)


BENCHMARK = Benchmark(
    "ck+",
    _clips,
    load,
    {
        "7": _ALL,
        "6": only_labels({label: count for label, count in _COUNTS.items() if label != "contempt"}),
        "all": _ALL,
        "se-3dpcanet": _ALL,
    },
)
