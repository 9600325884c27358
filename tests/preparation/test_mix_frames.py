"""The kernel behind TIM, with weights that TIM never gives it."""

import numpy as np
import pytest

from mecore import _core


@pytest.mark.parametrize(("n_in", "n_out"), [(4, 1), (5, 3), (6, 4)])
def test_weights_need_not_be_symmetric_in_time(target, n_in, n_out):
    rng = np.random.default_rng(0)
    clip = rng.integers(0, 256, (n_in, 7, 19), np.uint8)
    weights = rng.dirichlet(np.ones(n_in), n_out).astype(np.float32)
    expected = np.tensordot(weights, clip, 1)
    np.testing.assert_allclose(_core.mix_frames(clip, weights, 1), expected, atol=0.501)
