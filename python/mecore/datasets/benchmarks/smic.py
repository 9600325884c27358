"""SMIC: HS/s1/micro/negative/s1_ne_01/. It has no sheet and no apex; the label is the folder."""

from dataclasses import replace
from pathlib import Path

from mecore.datasets.benchmarks.annotations import subject_number
from mecore.datasets.benchmarks.download import Benchmark, Download
from mecore.datasets.classes import every_label
from mecore.datasets.dataset import Dataset, Entry
from mecore.io.clip import Clip

_FPS = {"hs": 100, "vis": 25, "nir": 25}
_ALL = every_label(
    {"negative": 70, "positive": 51, "surprise": 43},
    {"negative": 24, "positive": 28, "surprise": 19},
    {"negative": 23, "positive": 28, "surprise": 20},
)
_FOLDERS_ABOVE_CLIP = 3  # subject, micro and label


def _clips(download: Download) -> list[Path]:
    return download.matching(r"s\d+/micro/(negative|positive|surprise)/s\d+_[a-z]+_\d+")


def _camera(clip: Path) -> str:
    name = clip.parents[_FOLDERS_ABOVE_CLIP].name.lower()
    return next((camera for camera in ("vis", "nir") if camera in name), "hs")


def load(download: Download) -> Dataset:
    """The clips of one camera: the one asked for, or else the first of hs, nir and vis."""
    clips = _clips(download)
    asked = [word for word in download.words() if word in _FPS]
    camera = asked[0] if asked else min(map(_camera, clips), default="hs")
    tree = download.one_tree([c for c in clips if _camera(c) == camera], _FOLDERS_ABOVE_CLIP)
    entries = []
    # An empty clip folder is listed too, so that it is reported.
    for folder in download.folders:
        lies_at_depth_of_clips = len(folder.parts) == len(tree.path.parts) + _FOLDERS_ABOVE_CLIP + 1
        if not (lies_at_depth_of_clips and folder.is_relative_to(tree.path)):
            continue
        subject_folder, type_folder, label, name = folder.relative_to(tree.path).parts
        if type_folder.lower() != "micro":
            continue
        subject = f"s{subject_number(subject_folder)}"
        clip = Clip(folder, fps=_FPS[camera])
        entry = Entry(f"{subject}/{name}", clip, label.lower(), subject, cropped=tree.cropped)
        entries.append(replace(entry, corpus="smic", cohort="smic"))
    remark = f"Frames come from {tree.path.parent.name}/{tree.path.name}."
    return Dataset(entries, f"smic-{camera}", "smic", remarks=[remark])


BENCHMARK = Benchmark(
    "smic",
    _clips,
    load,
    dict.fromkeys(("3", "all", "elcbp", "ildnp-phog"), _ALL),
    variants=("cropped", "raw", *_FPS),
)
