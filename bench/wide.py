"""Nanoseconds a voxel for every public clip function, over options, sizes, pictures and threads.

python bench/wide.py [--toy]
"""

import sys
from functools import partial

import cv2
import numpy as np

import mecore
from mecore._parallel import openmp_threads, single_threaded_libraries
from mecore.cli.speed import best_time, face_clip
from mecore.report.tables import Table

TOY = "--toy" in sys.argv
REAL_SHAPES = [(5, 32, 32), (20, 128, 128), (37, 201, 173), (60, 340, 280), (200, 1088, 2040)]
SHAPES = REAL_SHAPES[:1] if TOY else REAL_SHAPES
LARGE_VOXELS = 2**25  # a larger clip is too slow for gabor, and too large to convert
CALLS = [
    *((name, {}) for name in ("elcbp", "lbp_top", "lbp_sip", "ildnp", "ildnp_phog", "phog_wee")),
    *((name, {}) for name in ("hog_top", "higo_top", "gabor")),
    *((name, {"grid": grid}) for name in ("elcbp", "lbp_top", "hog_top") for grid in (1, 16)),
    ("elcbp", {"dt": 2}),
    ("lbp_top", {"radius": 2}),
    ("lbp_top", {"uniform": False}),
    ("lbp_top", {"n_neighbors": 4}),
    ("lbp_top", {"sampling": "bilinear"}),
    ("ildnp", {"fusion": "early"}),
    ("ildnp", {"grid": 16}),
    ("phog_wee", {"levels": 5}),
    ("phog_wee", {"bins": 15}),
    ("phog_wee", {"plane": "xt", "levels": 2}),
    *((name, {}) for name in ("bi_woof", "region_flow")),
    *((name, {}) for name in ("tim", "magnify", "median_filter", "resize")),
    *((name, {}) for name in ("steady", "estimate_apex")),
]
INPUTS = {
    "flat": lambda clip: np.full_like(clip, 77),
    "smooth": lambda clip: np.stack([cv2.GaussianBlur(frame, (0, 0), 4) for frame in clip]),
    "pure noise": lambda clip: np.random.default_rng(0).integers(0, 256, clip.shape, np.uint8),
    "RGB": lambda clip: np.stack([clip] * 3, axis=-1),
    "RGBA": lambda clip: np.stack([clip] * 4, axis=-1),
    "uint16": lambda clip: clip.astype(np.uint16) * 16,
    "int64": lambda clip: clip.astype(np.int64),
    "float32": lambda clip: clip / np.float32(255),
    "float64": lambda clip: clip / 255,
    "mirrored view": lambda clip: clip[:, :, ::-1],
    "Fortran order": np.asfortranarray,
    "list of frames": list,
}


def cost(call: partial, voxels: int) -> str:
    """On one thread, and on two."""
    costs = []
    for threads in (1, 2):
        with openmp_threads(threads), single_threaded_libraries():
            costs.append(f"{best_time(call, 0 if TOY else 0.05) / voxels * 1e9:.2f}")
    return " / ".join(costs)


def clip_of(shape: tuple[int, int, int]) -> np.ndarray:
    """A large clip repeats a few frames: only its size matters."""
    n_frames, rows, columns = shape
    n_drawn = min(n_frames, LARGE_VOXELS // (rows * columns))
    return np.resize(face_clip((n_drawn, rows, columns)), shape)


def main() -> None:
    clips = [clip_of(shape) for shape in SHAPES]
    rows = []
    for name, options in CALLS:
        row = [" ".join([name, *(f"{key}={value}" for key, value in options.items())])]
        for clip in clips:
            call = partial(getattr(mecore, name), clip, **options)
            is_too_slow = name == "gabor" and clip.size > LARGE_VOXELS
            row.append("" if is_too_slow else cost(call, clip.size))
        rows.append(row)
    for kind, convert in INPUTS.items():
        row = [f"elcbp of {kind}"]
        for clip in clips:
            is_too_large = clip.size > LARGE_VOXELS
            row.append(
                "" if is_too_large else cost(partial(mecore.elcbp, convert(clip)), clip.size)
            )
        rows.append(row)
    header = ["Call", *("×".join(map(str, shape)) for shape in SHAPES)]
    print(Table("Nanoseconds a voxel, on one thread / on two.", header, rows).markdown())


if __name__ == "__main__":
    main()
