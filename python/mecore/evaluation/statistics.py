"""Uncertainty at the level of subjects, whose clips are not independent of each other."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mecore.learning.metrics import METRICS

Interval = tuple[float, float]
Metrics = Mapping[str, Callable[[NDArray[Any]], Any]]  # scores of confusion matrices, by name

N_DRAWS = 4096
# Of a 95 % interval: the chance left on each side, and the normal quantile that leaves it.
_TAIL = 0.025
_NORMAL_QUANTILE = 1.96
_COUNTS_AT_ONCE = 2**22  # bounds the memory of the draws, where there are many classes


def bootstrap_intervals(
    confusions: NDArray[Any], seed: int = 0, metrics: Metrics = METRICS
) -> dict[str, Interval]:
    """95 % intervals of each score, from one confusion matrix for each subject."""
    n_subjects = len(confusions)
    if n_subjects < 2:
        return dict.fromkeys(metrics, (0.0, 1.0))
    observed = confusions.sum(axis=0)
    n_clips = int(observed.sum(axis=(-2, -1)).max())  # each of several labels counts every clip
    draws = resample_counts(n_subjects, seed)
    intervals = {}
    for name, metric in metrics.items():
        low, high = percentile_interval(scores_of_sums(metric, draws, confusions), n_subjects)
        # Resampling cannot show errors that never happened. Wilson's interval, which takes the
        # clips as independent, is the least that is honest.
        wilson_low, wilson_high = wilson_interval(float(metric(observed)), n_clips)
        intervals[name] = min(low, wilson_low), max(high, wilson_high)
    return intervals


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction for several comparisons, in the order given."""
    order = np.argsort(p_values)
    n_left = np.arange(len(order), 0, -1)
    # No p-value may overtake a larger one.
    ascending = np.maximum.accumulate(np.sort(p_values) * n_left)
    ranks = np.argsort(order)
    return np.minimum(ascending, 1)[ranks].tolist()


def shuffled_labels(
    y: NDArray[Any], subjects: NDArray[Any] | None, rng: np.random.Generator
) -> NDArray[Any]:
    """Labels shuffled within each subject; or between subjects, if each has a single label."""
    if subjects is None:
        return rng.permutation(y)
    _, first_clips, subject_of_clip = np.unique(subjects, return_index=True, return_inverse=True)
    first_labels = y[first_clips]
    if np.array_equal(y, first_labels[subject_of_clip]):
        return rng.permutation(first_labels)[subject_of_clip]

    # Both list the clips subject by subject; the second in a random order within each.
    in_order = np.argsort(subject_of_clip, kind="stable")
    at_random = np.lexsort((rng.random(len(y)), subject_of_clip))
    shuffled = np.empty_like(y)
    shuffled[in_order] = y[at_random]
    return shuffled


def resample_counts(n_subjects: int, seed: int) -> NDArray[np.int64]:
    """How often each subject is drawn in each bootstrap sample: (N_DRAWS, subjects)."""
    chances = np.full(n_subjects, 1 / n_subjects)
    return np.random.default_rng(seed).multinomial(n_subjects, chances, N_DRAWS)


def weighted_sums(weights: NDArray[Any], counts: NDArray[Any]) -> NDArray[np.float64]:
    """For each row of `weights`, the weighted sum of the subjects' counts."""
    return np.tensordot(weights.astype(float), counts.astype(float), axes=1)


def scores_of_sums(
    metric: Callable[[NDArray[Any]], Any], weights: NDArray[Any], confusions: NDArray[Any]
) -> NDArray[np.float64]:
    """For each row of `weights`, the score of the weighted sum of the subjects' matrices."""
    by_subject = confusions.reshape(len(confusions), -1)
    cells = np.flatnonzero(by_subject.any(axis=0))  # with many classes, most stay empty
    filled = by_subject[:, cells]
    step = max(1, _COUNTS_AT_ONCE // by_subject.shape[1])
    scores = []
    for start in range(0, len(weights), step):
        batch = weights[start : start + step]
        sums = np.zeros((len(batch), by_subject.shape[1]))
        sums[:, cells] = weighted_sums(batch, filled)
        scores.append(metric(sums.reshape(len(batch), *confusions.shape[1:])))
    return np.concatenate(scores)


def percentile_interval(draws: NDArray[np.float64], n_subjects: int) -> Interval:
    """The expanded 95 % percentile interval: the plain one is too narrow for few subjects."""
    # Imported here, as SciPy is slow to load and most commands need no interval.
    from scipy.special import ndtr as normal_distribution
    from scipy.special import stdtrit as student_quantile

    freedom = n_subjects - 1
    tail = normal_distribution(np.sqrt(n_subjects / freedom) * student_quantile(freedom, _TAIL))
    low, high = np.quantile(draws, [tail, 1 - tail])
    return float(low), float(high)


def wilson_interval(share: float, n_trials: int) -> Interval:
    """Wilson's 95 % interval for a share of successes."""
    correction = _NORMAL_QUANTILE**2 / n_trials
    middle = share + correction / 2
    half_width = (correction * share * (1 - share) + correction**2 / 4) ** 0.5
    low = (middle - half_width) / (1 + correction)
    high = (middle + half_width) / (1 + correction)
    return max(0.0, low), min(1.0, high)
