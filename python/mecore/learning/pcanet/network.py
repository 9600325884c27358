"""A learnt network, from clips to block counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from mecore import _core
from mecore._parallel import gather
from mecore._parts import Part
from mecore.descriptors.registry import Layout
from mecore.io.grey import Frames
from mecore.learning.pcanet.architecture import Architecture
from mecore.learning.pcanet.counts import BlockCounts
from mecore.learning.sigmoids import sigmoid
from mecore.learning.tables import Encoder

Floats = NDArray[np.float32]

_CLIPS_GATED_AT_ONCE = 16
_MOST_OPEN = 1 - 1e-4  # keeps a logit finite
_LEAST_RESPONSE = 1e-3  # keeps a logarithm finite


class HashedClips(NamedTuple):
    """The binary maps of clips."""

    codes: NDArray[np.uint8]  # (clips, first filters, frames, rows, columns)
    # Each map's means over two axes: (clips, first and second filters, frames + rows + columns).
    squeezes: Floats


@dataclass(frozen=True, eq=False)
class Gate(Part, kind="pcanet/gate"):
    """Excitation along one axis: sigmoid(w2 relu(w1 z) + bias), for a standardised squeeze z."""

    mean: Floats  # (first filters, second filters, length of the axis)
    deviation: Floats
    w1: Floats
    w2: Floats
    bias: float

    def __call__(self, squeezes: Floats) -> NDArray[Any]:
        standardised = (squeezes - self.mean) / self.deviation
        hidden = np.maximum(standardised @ self.w1.T, 0)
        return sigmoid(hidden @ self.w2.T + self.bias)


@dataclass(frozen=True, eq=False)
class Network(Encoder, kind="encoder/pcanet"):
    """Filters and gates for clips of one shape."""

    architecture: Architecture
    shape: tuple[int, ...]
    layers: tuple[Floats, ...]  # in the core's form; `filters` has them whole
    gates: tuple[Gate, ...] = ()  # one for each axis, or none
    # (first filters, second filters): the median size of each pair's response, if it is needed.
    typical: Floats | None = None

    def filters(self, layer: int) -> Floats:
        """(filters, frames, rows, columns)."""
        if self.architecture.per_frame:
            return self.layers[layer][:, None]
        ends = np.cumsum(self.architecture.patch_size[:2])
        along_time, down, across = np.split(self.layers[layer], ends, axis=1)
        return np.einsum("lt,ly,lx->ltyx", along_time, down, across)

    def learnt_filters(self) -> tuple[Floats, ...]:
        return tuple(self.filters(layer) for layer in range(len(self.layers)))

    def encode(self, features: Sequence[Frames] | Frames) -> NDArray[np.uint16]:
        """The block counts of clips: (clips, first filters × blocks × bins)."""
        return np.asarray(self.counts(self.hashed(features)))

    def hashed(self, clips: Sequence[Frames] | Frames) -> HashedClips:
        """All that the filters give, which the gates need not be known for."""
        n_maps, n_bits = self.architecture.n_filters
        codes = np.empty((len(clips), n_maps, *self.shape), np.uint8)
        squeezes = np.zeros((len(clips), n_maps, n_bits, sum(self.shape)), np.float32)

        def hash_clip(row: int) -> None:
            codes[row] = self.codes(clips[row])
            if self.architecture.gates:
                squeezes[row] = [_core.squeeze(each, n_bits) for each in codes[row]]

        gather(hash_clip, range(len(clips)), local=True)
        return HashedClips(codes, squeezes)

    def counts(self, hashed: HashedClips) -> BlockCounts:
        """The features. Gates that act on the bits change `hashed` in place."""
        n_clips, n_maps = hashed.codes.shape[:2]
        n_blocks = prod(self.architecture.blocks(self.shape).counts)
        openness = np.ones((n_clips, n_maps * n_blocks), np.float32)

        def apply_gates(first: int) -> None:
            clips = np.s_[first : first + _CLIPS_GATED_AT_ONCE]
            pairs = zip(self.gates, self.by_axis(hashed.squeezes[clips]), strict=True)
            gates = np.concatenate([gate(squeezes) for gate, squeezes in pairs], axis=-1)
            if self.architecture.gates == "votes":
                openness[clips] = self._openness(gates).reshape(len(gates), -1)
            else:
                for place in np.ndindex(gates.shape[:2]):
                    _core.gate_bits(hashed.codes[clips][place], gates[place])

        if self.gates:
            gather(apply_gates, range(0, n_clips, _CLIPS_GATED_AT_ONCE), local=True)
        return BlockCounts(self.architecture, hashed.codes, openness)

    def by_cell(self, values: NDArray[Any], layout: Layout) -> NDArray[Any]:
        _, n_down, n_across = self.architecture.blocks(self.shape).counts
        return values.reshape(-1, n_down, n_across, 2**self.architecture.n_bits).sum(axis=(0, 3))

    def codes(self, clip: Frames) -> Frames:
        """(first filters, frames, rows, columns): the signs of the second layer, as bits."""
        if clip.shape != self.shape:
            raise ValueError(f"the network was fitted on clips of {self.shape}, not {clip.shape}")
        first, second = self.layers
        thresholds = np.zeros(self.architecture.n_filters, np.float32)
        if self.typical is not None:
            thresholds += self.architecture.dead_zone * self.typical
        return _core.binary_codes(clip, first, second, thresholds, self.architecture.patch_size, 0)

    def by_axis(self, joined: NDArray[Any]) -> list[NDArray[Any]]:
        """Squeezes or gates, cut into those along the frames, the rows and the columns."""
        return np.split(joined, np.cumsum(self.shape[:2]), axis=-1)

    def _openness(self, gates: NDArray[Any]) -> NDArray[Any]:
        """(clips, first filters, blocks): the share of each block's votes that count.

        A block's gate is the mean of its voxels' gates. Only its difference from the clip's other
        blocks counts, beside a bias that opens the first filters with strong responses.
        """
        assert self.typical is not None
        blocks = self.architecture.blocks(self.shape)
        axes = zip(self.by_axis(gates.mean(axis=2)), blocks.size, blocks.stride, strict=True)
        along_time, down, across = (
            sliding_window_view(values, size, axis=2)[:, :, ::stride].mean(axis=3)
            for values, size, stride in axes
        )
        sums = along_time[..., None, None] + down[..., None, :, None] + across[..., None, None, :]
        means = np.clip(sums.reshape(*gates.shape[:2], -1) / 3, 1 - _MOST_OPEN, _MOST_OPEN)
        logits = np.log(means / (1 - means))
        strengths = np.log(self.typical + _LEAST_RESPONSE).mean(axis=1, keepdims=True)
        logits += strengths - strengths.mean() - logits.mean(axis=2, keepdims=True)
        return sigmoid(logits)
