import numpy as np
import pytest

import mecore
from made_up import moved, noise, texture


def local_motion(x, y, head=0.0):
    """A motion in cell (1, 2) of a 4×4 grid, while the whole picture moves by `head`."""
    rows, columns = np.indices((128, 128))
    inside = np.exp(-((((rows - 48) / 22) ** 2 + ((columns - 80) / 22) ** 2) ** 3))
    picture = texture(128, 128)
    return np.stack([moved(picture, t * (x * inside + head), t * y * inside) for t in (0, 1, 1)])


def test_region_flow_sees_the_region_and_not_the_head():
    flow = mecore.region_flow(local_motion(0.5, -0.25, head=1.5), grid=4).reshape(4, 4, 2)
    np.testing.assert_allclose(flow[1, 2], [0.5, -0.25], rtol=0.5)
    assert abs(flow[3]).max() < 0.08
    assert abs(mecore.region_flow(local_motion(0, 0, head=1.5), grid=4)).max() < 0.05


def test_region_flow_divides_time():
    clip = local_motion(0.5, 0)[[0, 0, 1]]
    early, late = mecore.region_flow(clip, grid=(2, 4, 4)).reshape(2, 4, 4, 2)
    assert abs(early).max() < 0.01 and late[1, 2, 0] > 0.25


def test_bi_woof_votes_for_the_direction_in_the_cell():
    features = mecore.bi_woof(local_motion(0.6, 1.6), grid=4)
    assert np.linalg.norm(features) == pytest.approx(1)
    assert np.unravel_index(features.argmax(), (4, 4, 8)) == (1, 2, 1)


@pytest.mark.parametrize("function", [mecore.bi_woof, mecore.region_flow])
def test_without_motion(function):
    for clip in (np.full((4, 16, 300), 9, np.uint8), noise(1, 40, 17).repeat(4, 0)):
        assert not function(clip, normalize=True).any()
    for shape in ((16, 16), (16, 200), (200, 17), (33, 640)):
        assert np.isfinite(function(noise(3, *shape))).all()
    with pytest.raises(ValueError, match="too few frames"):
        function(noise(1))
