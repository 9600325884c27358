"""Whether one method is better than another on the same clips."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mecore._checks import one_of
from mecore._text import first_few
from mecore.evaluation.result import Result
from mecore.evaluation.statistics import (
    N_DRAWS,
    percentile_interval,
    resample_counts,
    scores_of_sums,
)

_TIE_TOLERANCE = 1e-12  # differences of scores that only rounding sets apart


@dataclass(frozen=True)
class Comparison:
    """The score of `first` less that of `second`, with its 95 % interval and two-sided p-value."""

    first: str
    second: str
    metric: str
    difference: float
    interval: tuple[float, float]
    p_value: float


def compare(first: Result, second: Result, metric: str = "uf1") -> Comparison:
    """Compare two methods on the same clips, subject by subject.

    Parameters
    ----------
    first, second : Result
        Evaluations of the same clips with the same labels and subjects, in any order.
    metric : "uf1", "uar" or "accuracy", default "uf1"
        The score to compare. With several labels for a clip, "uf1" is their mean F1, and
        "precision" takes the place of "accuracy".

    Returns
    -------
    comparison : Comparison
        Its `difference` is the score of `first` less that of `second`. It also has the 95 %
        `interval` of that, the two-sided `p_value`, the `metric`, and the methods' names as `first`
        and `second`.

    Notes
    -----
    The interval comes from a bootstrap over subjects. The test swaps the two methods' predictions
    for whole subjects: in every possible way for up to 12 subjects, else in 4,096 random ways. Both
    follow the seed of `first`. Where subjects are not known, each clip stands for one.

    Examples
    --------
    >>> import mecore
    >>> data = mecore.demo_dataset(3, 2, size=32)
    >>> result = mecore.evaluate(data, "lbp-sip", size=32, crop="none")
    >>> comparison = compare(result, result)
    >>> comparison.difference, comparison.p_value
    (0.0, 1.0)
    """
    score = first.score_functions[one_of("metric", metric, first.score_functions)]
    check_same_clips(first, second)
    first_confusions = first.unit_confusions()
    second_confusions = second.unit_confusions()
    n_subjects = len(first_confusions)
    first_total = first_confusions.sum(axis=0)
    second_total = second_confusions.sum(axis=0)
    difference = float(score(first_total) - score(second_total))

    if n_subjects > 1:
        draws = resample_counts(n_subjects, first.seed)
        first_scores = scores_of_sums(score, draws, first_confusions)
        second_scores = scores_of_sums(score, draws, second_confusions)
        interval = percentile_interval(first_scores - second_scores, n_subjects)
    else:
        interval = (-1.0, 1.0)

    swaps = _swaps(n_subjects, first.seed)
    both = np.concatenate([first_confusions, second_confusions])
    as_first = scores_of_sums(score, np.hstack([1 - swaps, swaps]), both)
    as_second = scores_of_sums(score, np.hstack([swaps, 1 - swaps]), both)
    by_chance = as_first - as_second
    p_value = float(np.mean(abs(by_chance) >= abs(difference) - _TIE_TOLERANCE))
    return Comparison(first.method, second.method, metric, difference, interval, p_value)


def check_same_clips(result: Result, reference: Result, *, may_lack_clips: bool = False) -> None:
    """Raise unless the clips of both, paired by id, have the same labels and subjects."""
    ours, theirs = _clips_by_id(result), _clips_by_id(reference)
    shared = [name for name in ours if name in theirs]
    faults = []
    if unknown := [name for name in ours if name not in theirs]:
        faults.append(f"only {result.method} has {first_few(unknown)}")
    if not may_lack_clips and (missing := [name for name in theirs if name not in ours]):
        faults.append(f"only {reference.method} has {first_few(missing)}")
    if relabelled := [name for name in shared if ours[name].label != theirs[name].label]:
        faults.append(f"the labels differ for {first_few(relabelled)}")
    if reassigned := [name for name in shared if ours[name].subject != theirs[name].subject]:
        faults.append(f"the subjects differ for {first_few(reassigned)}")
    same_classes = result.classes.tolist() == reference.classes.tolist()
    if not faults and not (same_classes and result.task == reference.task):
        faults.append("they chose among different classes")
    if faults:
        raise ValueError(
            f"{result.method} and {reference.method} were not tested on the same clips of "
            f"{reference.dataset}: {'; '.join(faults)}"
        )


class _TestedClip(NamedTuple):
    label: str
    subject: str


def _clips_by_id(result: Result) -> dict[str, _TestedClip]:
    subjects = [""] * len(result.ids) if result.subjects is None else result.subjects.tolist()
    clips = map(_TestedClip, result.as_text(result.labels), subjects)
    return dict(zip(result.ids.tolist(), clips, strict=True))


def _swaps(n_subjects: int, seed: int) -> NDArray[np.int64]:
    """A row for each way of swapping, with 1 for the subjects whose predictions change sides."""
    if 2**n_subjects <= N_DRAWS:
        # The binary digits of all numbers below 2**n_subjects.
        numbers = np.arange(2**n_subjects)[:, None]
        return (numbers >> np.arange(n_subjects)) & 1
    swaps = np.random.default_rng(seed).integers(2, size=(N_DRAWS, n_subjects))
    swaps[0] = 0  # what was observed is one of the ways, so the p-value is never 0
    return swaps
