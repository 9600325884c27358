"""Whole commands, each in a new process with an empty cache, against the time of decoding.

python bench/jobs.py FOLDER [--toy] [--video DATA] [JOB ...]

FOLDER keeps the made-up data, about 1 GB. DATA is a dataset of video files, for the job `video`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

import mecore
import trees
from mecore.report.tables import Table
from real_faces import packaged_faces
from recordings import Script, decode_video, write_h264

# A child inherits its parent's peak memory, so a small process starts and measures the command.
MEASURE = Path(__file__).with_name("measure.py")
Row = list[str]
OUT = ("--overwrite", "--out")


def timed(title: str, decoding_seconds: float, *words: object) -> Row:
    """Run a command, start-up included. Its times are also given in units of D."""
    with tempfile.TemporaryDirectory() as cache:
        call = [sys.executable, MEASURE, sys.executable, "-m", "mecore", *map(str, words)]
        done = subprocess.run(
            call, env=os.environ | {"MECORE_CACHE": cache}, capture_output=True, text=True
        )
    if done.returncode:
        sys.exit(done.stderr)
    seconds, cpu_seconds, kilobytes = map(float, done.stdout.split())
    row = [title, f"{decoding_seconds:.1f}", f"{seconds:.2f}"]
    row += [f"{each / decoding_seconds:.2f} D" for each in (seconds, cpu_seconds)]
    row.append(f"{kilobytes * 1024 / 1e9:.2f}")
    print(*row, sep=" | ", file=sys.stderr)
    return row


def decode_frames(root: Path) -> float:
    """D for a tree of JPEG files: one thread, straight to grey."""
    paths = sorted(root.rglob("*.jpg"))
    start = time.process_time()
    for path in paths:
        cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE)
    return time.process_time() - start


@dataclass
class Material:
    """What the jobs run on. Each piece is made when it is first needed."""

    folder: Path
    is_toy: bool
    videos: Path | None

    @cached_property
    def tree(self) -> Path:
        n_clips, n_subjects = (12, 3) if self.is_toy else (246, 26)
        return trees.casme2(self.folder / "casme2", n_clips, n_subjects)

    @cached_property
    def tree_seconds(self) -> float:
        return min(decode_frames(self.tree) for _ in range(2))

    @cached_property
    def model(self) -> Path:
        path = self.folder / "fusion.mecore"
        mecore.Recognizer().fit(mecore.load_dataset(self.tree)).save(path)
        return path

    def enlarged(self, n_clips: int) -> tuple[Path, float]:
        """A table of so many clips of the tree, and about its D."""
        n_clips, n_subjects = (24, 4) if self.is_toy else (n_clips, 100)
        table = trees.enlarged(self.folder / f"{n_clips}-clips", self.tree, n_clips, n_subjects)
        return table, self.tree_seconds * n_clips / len(mecore.load_dataset(self.tree))

    def on_tree(self, title: str, command: str, *words: object) -> Row:
        return timed(title, self.tree_seconds, command, self.tree, *words)


def loso(material: Material) -> Iterator[Row]:
    for method in ("lbp-top", "elcbp", "fusion"):
        yield material.on_tree(f"{method}, nested LOSO", "bench", "--method", method)


def video(material: Material) -> Iterator[Row]:
    if material.videos:
        paths = {clip.path for clip in mecore.load_dataset(material.videos).clips}
        seconds = sum(map(decode_video, paths))
        yield timed(
            f"fusion, nested LOSO on {material.videos.name}", seconds, "bench", material.videos
        )


def network(material: Material) -> Iterator[Row]:
    method = "--method", "se-3dpcanet"
    model = material.folder / "network.mecore"
    yield material.on_tree("se-3dpcanet, one training", "train", *method, *OUT, model)
    yield material.on_tree("se-3dpcanet, LOSO", "bench", *method)


def predict(material: Material) -> Iterator[Row]:
    clip = min(material.tree.glob("*/*/EP*"))
    yield timed("predict, one clip", decode_frames(clip), "predict", material.model, clip)


def spot(material: Material) -> Iterator[Row]:
    seconds = 2 if material.is_toy else 60
    path = material.folder / f"{seconds}-seconds.mp4"
    if not path.exists():
        script = Script(seconds / 4, 0, shape=(720, 1280), face_width=330)
        frames = list(script.frames(packaged_faces()["astronaut"]))
        write_h264(path, (frames + frames[::-1]) * 2, 30, {"b": "3M", "preset": "veryfast"})
    title = f"spot, {seconds} s of 720p H.264"
    decoding = decode_video(path)
    yield timed(title, decoding, "spot", path)
    yield timed(f"{title}, with a model", decoding, "spot", path, "--model", material.model)


def samm(material: Material) -> Iterator[Row]:
    tree = trees.raw_samm(material.folder / "samm", 8, 4 if material.is_toy else 100)
    yield timed("fusion on 8 clips of 2040×1088", decode_frames(tree), "bench", tree)


def threads(material: Material) -> Iterator[Row]:
    for method in ("elcbp", "fusion"):
        words = "--method", method, *OUT, material.folder / "features.npz"
        for count in (1, 2):
            title = f"extract {method}, --threads {count}"
            yield material.on_tree(title, "extract", *words, "--threads", count)


def scale(material: Material) -> Iterator[Row]:
    table, seconds = material.enlarged(2500)
    for method in ("fusion", "lbp-top", "elcbp"):
        yield timed(f"{method}, LOSO on 10× the clips", seconds, "bench", table, "--method", method)


def afew(material: Material) -> Iterator[Row]:
    table, seconds = material.enlarged(1809)
    words = "--method", "se-3dpcanet", *OUT, material.folder / "network.mecore"
    yield timed("se-3dpcanet, training on 1,809 clips", seconds, "train", table, *words)


JOBS: dict[str, Callable[[Material], Iterator[Row]]] = {
    job.__name__: job for job in (loso, video, network, predict, spot, samm, threads, scale, afew)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--toy", action="store_true")
    parser.add_argument("--video", type=Path)
    arguments = parser.parse_intermixed_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    material = Material(arguments.folder, arguments.toy, arguments.video)
    rows = [row for name in arguments.jobs for row in JOBS[name](material)]
    header = ["Job", "D in seconds", "Seconds", "Wall", "CPU", "Peak GB"]
    print(Table("Whole commands.", header, rows).markdown())


if __name__ == "__main__":
    main()
