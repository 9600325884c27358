"""Long recordings of a real face, with planted events, blinks, head motion and changes of light."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from mecore.datasets.synthetic import ACTIONS, Motion, film, rise_and_fall, sway
from real_faces import staged


@dataclass
class Script:
    seconds: float
    seed: int
    fps: float = 30
    shape: tuple[int, int] = (288, 360)
    face_width: float = 150
    amplitudes: tuple[float, float] | None = (1, 3)
    head: float = 1.0
    light: float = 0.05
    noise: float = 2.0
    truth: list[tuple[float, float]] = field(default_factory=list)

    def frames(self, picture: np.ndarray) -> Iterator[np.ndarray]:
        rng, count = np.random.default_rng(self.seed), round(self.seconds * self.fps)
        scene, face = staged(picture, self.shape, self.face_width)
        planned, start = [], rng.uniform(0.7, 2)
        while self.amplitudes and start < self.seconds - 1.5:
            length = rng.uniform(0.2, 0.6)
            motion = Motion(
                rng.choice(list(ACTIONS)), rng.uniform(*self.amplitudes), rng.choice([0, -1, 1])
            )
            marks = (start + length * np.array([0, rng.uniform(0.3, 0.6), 1])) * self.fps
            planned.append((motion.field(self.shape, face, rng), rise_and_fall(count, *marks)))
            self.truth.append((start, start + length))
            start += length + rng.uniform(1, 4)
        lights = 1 + sway(count, self.light, 3 * self.fps, rng)
        ramp = np.linspace(-1, 1, self.shape[1], dtype=np.float32)
        still = np.zeros((*self.shape, 2), np.float32)
        for i, head in enumerate(sway(count, self.head, 3 * self.fps, rng)):
            moved = sum((np.float32(s[i]) * f for f, s in planned if s[i] > 0), still)
            lit = scene * (lights[i, 0] + (lights[i, 1] - 1) * ramp).astype(np.float32)
            yield film(lit, face, moved, head, self.noise, rng)

    def write(self, picture: np.ndarray, path: Path, repeats: int = 1) -> Path:
        """As MPEG-4. Repeats play forwards and backwards in turn."""
        frames = list(self.frames(picture))
        writer = cv2.VideoWriter(
            str(path), cv2.VideoWriter_fourcc(*"mp4v"), self.fps, self.shape[::-1]
        )
        for repeat in range(repeats):
            for frame in frames[:: -1 if repeat % 2 else 1]:
                writer.write(cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
        writer.release()
        return path
