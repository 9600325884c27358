"""Choosing settings, and calibrating scores, on inner folds of the training clips."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Integral
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from mecore._checks import listed, whole
from mecore._parallel import gather
from mecore.learning.kernels import Matrix
from mecore.learning.metrics import confusion, uf1
from mecore.learning.svm import ABSENT, Indices

Fold = tuple[Indices, Indices]

INNER_FOLDS = 5
# Beyond this, tuning uses a sample, so that its cost for each outer fold stays the same.
MOST_TUNING_CLIPS = 600
MOST_COMBINATIONS = 1000
_SHARPNESS = np.geomspace(0.05, 200, 48)


class Tunable(Protocol):
    def options(self) -> list[dict[str, Any]]: ...
    def default(self) -> dict[str, Any]: ...
    def try_all(self, y: Indices, fit: Indices, test: Indices) -> list[Matrix]: ...


@dataclass(frozen=True)
class Choice:
    learner: int
    option: dict[str, Any]
    sharpness: float = 1.0  # the softmax factor that calibrates the scores
    inner_uf1: float | None = None


def combinations(grid: Mapping[str, Any]) -> list[dict[str, Any]]:
    values = [listed(each) for each in grid.values()]
    if not 0 < np.prod([len(each) for each in values], dtype=float) <= MOST_COMBINATIONS:
        raise ValueError(f"the values to try must make 1 to {MOST_COMBINATIONS} combinations")
    return [dict(zip(grid, chosen, strict=True)) for chosen in product(*values)]


def group_folds(y: Indices, groups: NDArray[Any], count: int) -> list[Fold]:
    """Folds that keep each group whole, and share out each class as evenly as that allows."""
    members = np.unique(groups, return_inverse=True)[1]
    shares = np.zeros((members.max() + 1, y.max() + 1))
    np.add.at(shares, (members, y), 1 / np.bincount(y)[y])
    count = min(count, len(shares))
    held, home = np.zeros((count, shares.shape[1])), np.empty(len(shares), int)
    for group in np.argsort(-shares.sum(axis=1).round(12), kind="stable"):
        home[group] = (held @ shares[group] + 1e-6 * held.sum(axis=1)).argmin()
        held[home[group]] += shares[group]
    tests = [home[members] == fold for fold in range(count)]
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]


def require_groups(groups: NDArray[Any] | None, cv: Any) -> None:
    if cv is None and groups is None:
        raise ValueError(
            "tuning and calibrating need groups (the subject of each clip) or an explicit cv, "
            "so that no person is on both sides of an inner fold"
        )


def inner_folds(
    y: Indices, groups: NDArray[Any] | None, rows: Indices, cv: Any = None
) -> list[Fold]:
    """Folds of `rows`: none if they hold one group. `cv` is a count, a splitter or index pairs."""
    require_groups(groups, cv)
    if cv is None or isinstance(cv, Integral):
        rows = _sample(y, rows)
        count = INNER_FOLDS if cv is None else whole("cv", cv, 2)
        folds = group_folds(y[rows], rows if groups is None else groups[rows], count)
    elif hasattr(cv, "split"):
        folds = list(cv.split(rows[:, None], y[rows], None if groups is None else groups[rows]))
    else:
        folds = list(cv)
    return [(rows[fit], rows[test]) for fit, test in folds if len(fit) and len(test)]


def _sample(y: Indices, rows: Indices) -> Indices:
    if len(rows) <= MOST_TUNING_CLIPS:
        return rows
    rng, kept = np.random.default_rng(0), []
    for label in np.unique(y[rows]):
        own = rows[y[rows] == label]
        kept.append(rng.permutation(own)[: max(20, len(own) * MOST_TUNING_CLIPS // len(rows))])
    return np.sort(np.concatenate(kept))


def choose(learners: Sequence[Tunable], y: Indices, folds: Sequence[Fold]) -> Choice:
    """The option whose pooled, calibrated inner predictions have the least class-balanced log loss.

    A count of errors would move in steps, and tie or mislead on the few clips that there are.
    """
    if not folds:
        return Choice(0, learners[0].default())
    truth = np.concatenate([y[test] for _, test in folds])
    best: tuple[float, Choice] | None = None
    for index, learner in enumerate(learners):
        tried = gather(lambda fold, each: each.try_all(y, *fold), folds, learner, local=True)
        for option, parts in zip(learner.options(), zip(*tried, strict=True), strict=True):
            scores = np.concatenate(parts)
            loss, sharpness = _calibrate(scores, truth)
            if best is None or loss < best[0] - 1e-9:
                quality = uf1(confusion(truth, scores.argmax(axis=1), scores.shape[1]))
                best = loss, Choice(index, option, sharpness, float(quality))
    assert best is not None
    return best[1]


def probabilities(scores: Matrix, sharpness: float) -> Matrix:
    odds = np.exp(sharpness * (scores - scores.max(axis=1, keepdims=True)))
    return odds / odds.sum(axis=1, keepdims=True)


def _calibrate(scores: Matrix, truth: Indices) -> tuple[float, float]:
    """The class-balanced log loss, at the sharpness with the least plain one."""
    known = scores > ABSENT
    usable = known[np.arange(len(truth)), truth] & (known.sum(axis=1) > 1)
    if not usable.any():
        return np.inf, 1.0
    scores, truth, known = scores[usable], truth[usable], known[usable]
    scores = scores - scores.max(axis=1, keepdims=True)
    # Platt's softened targets: n correct predictions do not prove certainty.
    doubt = 2 / (len(truth) + 2)
    targets = doubt * known / known.sum(axis=1, keepdims=True)
    targets[np.arange(len(truth)), truth] += 1 - doubt
    scaled = _SHARPNESS[:, None, None] * scores.T.copy()
    losses = np.log(np.exp(np.maximum(scaled, -50)).sum(axis=1))
    losses -= _SHARPNESS[:, None] * (targets * scores).sum(axis=1)
    best = losses.sum(axis=1).argmin()
    return float(np.average(losses[best], weights=1 / np.bincount(truth)[truth])), _SHARPNESS[best]
