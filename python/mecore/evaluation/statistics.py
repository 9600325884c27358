"""Uncertainty at the level of subjects, whose clips are not independent of each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mecore._checks import one_of
from mecore.learning.metrics import METRICS

if TYPE_CHECKING:
    from mecore.evaluation.result import Result

N_DRAWS = 4096


@dataclass(frozen=True)
class Comparison:
    """The score of `first` less that of `second`, with its 95 % interval and two-sided p-value."""

    first: str
    second: str
    metric: str
    difference: float
    interval: tuple[float, float]
    p_value: float


def bootstrap_intervals(confusions: NDArray[Any], seed: int = 0) -> dict[str, tuple[float, float]]:
    """95 % intervals of each score, from one confusion matrix for each subject."""
    count, pooled = len(confusions), confusions.sum(axis=0)
    if count < 2:
        return dict.fromkeys(METRICS, (0.0, 1.0))
    draws = _pooled(_resamples(count, seed), confusions)
    intervals = {}
    for name, metric in METRICS.items():
        low, high = _percentiles(metric(draws), count)
        # Resampling cannot show errors that never happened. Wilson's interval, which takes the
        # clips as independent, is the least that is honest.
        least, most = _wilson(float(metric(pooled)), int(pooled.sum()))
        intervals[name] = min(low, least), max(high, most)
    return intervals


def compare(first: "Result", second: "Result", metric: str = "uf1") -> Comparison:
    """Compare two methods on the same clips, subject by subject.

    The test swaps the two methods' predictions for whole subjects: in every possible way for up to
    12 subjects, else in 4,096 random ways.
    """
    score = METRICS[one_of("metric", metric, METRICS)]
    clips = [dict(zip(each.ids, each.labels, strict=True)) for each in (first, second)]
    if clips[0] != clips[1] or not np.array_equal(first.classes, second.classes):
        raise ValueError(f"{first.method} and {second.method} were not tested on the same clips")
    a, b = first.unit_confusions(), second.unit_confusions()
    count, difference = len(a), float(score(a.sum(axis=0)) - score(b.sum(axis=0)))

    weights = _resamples(count, first.seed)
    spread = score(_pooled(weights, a)) - score(_pooled(weights, b))
    if 2**count <= N_DRAWS:
        swaps = np.arange(2**count)[:, None] >> np.arange(count) & 1
    else:
        swaps = np.random.default_rng(first.seed).integers(2, size=(N_DRAWS, count))
        swaps[0] = 0
    moved = _pooled(swaps, b - a)
    chance = score(a.sum(axis=0) + moved) - score(b.sum(axis=0) - moved)
    p_value = float(np.mean(abs(chance) >= abs(difference) - 1e-12))
    interval = _percentiles(spread, count) if count > 1 else (-1.0, 1.0)
    return Comparison(first.method, second.method, metric, difference, interval, p_value)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction for several comparisons."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)].tolist()


def shuffled_labels(
    y: NDArray[Any], subjects: NDArray[Any] | None, rng: np.random.Generator
) -> NDArray[Any]:
    """Labels shuffled within each subject; or between subjects, if each has a single label."""
    if subjects is None:
        return rng.permutation(y)
    _, first, members = np.unique(subjects, return_index=True, return_inverse=True)
    if np.array_equal(y, y[first][members]):
        return rng.permutation(y[first])[members]
    shuffled = np.empty_like(y)
    shuffled[np.argsort(members, kind="stable")] = y[np.lexsort((rng.random(len(y)), members))]
    return shuffled


def _resamples(count: int, seed: int) -> NDArray[np.int64]:
    return np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), N_DRAWS)


def _pooled(weights: NDArray[Any], confusions: NDArray[Any]) -> NDArray[np.float64]:
    return np.tensordot(weights.astype(float), confusions.astype(float), 1)


def _percentiles(draws: NDArray[np.float64], count: int) -> tuple[float, float]:
    """The expanded percentile interval: the plain one is too narrow for few subjects."""
    from scipy.special import ndtr, stdtrit

    tail = ndtr(np.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.025))
    low, high = np.quantile(draws, [tail, 1 - tail])
    return float(low), float(high)


def _wilson(share: float, count: int) -> tuple[float, float]:
    extra = 1.96**2 / count
    middle, half = share + extra / 2, (extra * share * (1 - share) + extra**2 / 4) ** 0.5
    return max(0.0, (middle - half) / (1 + extra)), min(1.0, (middle + half) / (1 + extra))
