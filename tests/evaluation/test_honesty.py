import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

import mecore
from made_up import SMALL, demo, noise
from mecore.evaluation.statistics import bootstrap_intervals
from mecore.learning.metrics import METRICS


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("elcbp", {"tune": {"grid": [2, 4]}}),
        ("fusion", {}),
        ("ildnp-phog", {}),
        ("se-3dpcanet", {"sample": 12}),
    ],
)
def test_the_test_subject_changes_nothing_that_is_fitted(method, options):
    """All but one of its clips become noise, and all its labels change."""
    data = demo(4, 1)
    clips, labels = list(data.clips), data.labels
    first = mecore.evaluate(
        mecore.Dataset.from_clips(clips, labels, data.subjects), method, **SMALL, **options
    )
    clips[1:4], labels[:4] = [noise(14, 64, 64, seed) for seed in range(3)], labels[1]
    second = mecore.evaluate(
        mecore.Dataset.from_clips(clips, labels, data.subjects), method, **SMALL, **options
    )
    assert first.folds[0] == second.folds[0]
    np.testing.assert_allclose(first.probabilities[0], second.probabilities[0], 1e-12)
    assert not np.allclose(first.probabilities[4:], second.probabilities[4:])


@pytest.mark.parametrize("method", ["elcbp", "fusion"])
def test_shuffled_labels_score_at_chance(method):
    data = demo(6, 3)
    labels = np.random.default_rng(0).permutation(data.labels)
    result = mecore.evaluate(
        mecore.Dataset.from_clips(data.clips, labels, data.subjects), method, grid=4, **SMALL
    )
    assert result.accuracy < 0.25 + 2.5 * np.sqrt(0.25 * 0.75 / 72)


def test_the_leak_is_visible_when_labels_follow_the_subject():
    clips = [noise(3, 8, 8, i // 5) // 2 + noise(3, 8, 8, 1000 + i) // 8 for i in range(200)]
    data = mecore.Dataset.from_clips(clips, np.arange(200) // 5 % 2, np.arange(200) // 5)
    honest, mixed = mecore.evaluate_all(
        data, [np.ravel], leak=True, size=None, tim=None, crop="none"
    )
    assert honest.accuracy < 0.68 and mixed.accuracy > 0.95
    assert "both sides" in repr(mixed) and "both sides" not in repr(honest)


def test_results_do_not_depend_on_threads_or_order():
    data = demo()
    one, two = (
        mecore.evaluate(data, "elcbp", n_threads=n, grid=4, cache=False, **SMALL) for n in (1, 2)
    )
    np.testing.assert_array_equal(one.probabilities, two.probabilities)
    backwards = mecore.evaluate(data[::-1], "elcbp", grid=4, **SMALL)
    np.testing.assert_array_equal(backwards.ids[::-1], one.ids)
    np.testing.assert_array_equal(backwards.predictions[::-1], one.predictions)


def test_fusion_beats_the_papers_methods_on_faint_motion():
    fusion, *papers = mecore.evaluate_all(
        mecore.demo_dataset(5, 2, seed=1), ["fusion", "elcbp", "ildnp-phog"]
    )
    assert 1 - fusion.uf1 < 0.5 * min(1 - result.uf1 for result in papers)
    difference = mecore.compare(fusion, papers[0])
    assert difference.interval[0] > 0 and difference.p_value == 2 / 2**5
    assert mecore.compare(fusion, fusion).p_value == 1


def test_the_permutation_test():
    assert mecore.evaluate(demo(), "bi-woof", permutations=19, size=64, C=10).p_value == 0.05


def test_intervals_cover_the_truth():
    rng, covered = np.random.default_rng(0), []
    truth = np.full((3, 3), 0.15) + 0.55 * np.eye(3)
    for _ in range(200):
        skills = rng.beta(7 * 0.7, 7 * 0.3, 12)
        rows = [(1 - s) / 2 * (1 - np.eye(3)) + s * np.eye(3) for s in skills]
        counts = np.array(
            [rng.multinomial(rng.integers(3, 20), each.ravel() / 3).reshape(3, 3) for each in rows]
        )
        covered.append(
            [
                low <= METRICS[name](truth) <= high
                for name, (low, high) in bootstrap_intervals(counts).items()
            ]
        )
    assert (np.mean(covered, 0) > 0.9).all() and (np.mean(covered, 0) < 0.995).all()


def test_an_estimator_of_clips():
    pipeline = make_pipeline(mecore.SE3DPCANet(2, patch_size=3), RidgeClassifier())
    assert mecore.evaluate(demo(3, 1), pipeline, **SMALL).confusion.sum() == 12
