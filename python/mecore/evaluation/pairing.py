"""Which results belong in one table, and the paired tests within it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from mecore._text import named_apart
from mecore.evaluation.comparison import Comparison, check_same_clips, compare
from mecore.evaluation.result import Result
from mecore.evaluation.statistics import holm


class PairedTest(NamedTuple):
    """A comparison, and its p-value after Holm's correction for the others in its table."""

    comparison: Comparison
    p_holm: float


def by_dataset(results: Sequence[Result]) -> list[list[Result]]:
    """The results of each dataset, with names of their own. Raises for those on other clips."""
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.dataset, []).append(result)
    for group in groups.values():
        # A random split tests only some of the clips, so it is no measure for the others.
        reference = min(group, key=lambda result: (result.mixed, -len(result.ids)))
        for result in group:
            check_same_clips(result, reference, may_lack_clips=result.mixed)
    return [_with_distinct_names(group) for group in groups.values()]


def comparable(results: Sequence[Result]) -> list[Result]:
    """The first result, and those that were tested on its clips and on its terms."""
    first = results[0]
    ids = set(first.ids)
    return [each for each in results if each.mixed == first.mixed and set(each.ids) == ids]


def paired_tests(results: Sequence[Result]) -> list[PairedTest]:
    """Each method against the first. The best would not have been named in advance."""
    first, *others = comparable(results)
    comparisons = [compare(result, first) for result in others]
    corrected = holm([comparison.p_value for comparison in comparisons])
    return list(map(PairedTest, comparisons, corrected))


def _with_distinct_names(results: Sequence[Result]) -> list[Result]:
    names = named_apart([result.method for result in results])
    # A copy would have to draw its intervals again.
    return [
        result if name == result.method else replace(result, method=name)
        for result, name in zip(results, names, strict=True)
    ]
