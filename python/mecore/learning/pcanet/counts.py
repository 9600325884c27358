"""A network's features, kept as the codes that they count."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mecore import _core
from mecore.learning.arrays import LazyMatrix
from mecore.learning.pcanet.architecture import Architecture

# Square roots are kept as whole numbers of 64ths, which take half the memory of floats.
ROOT_SCALE = 64


@dataclass(frozen=True, eq=False)
class BlockCounts(LazyMatrix):
    """(clips, first filters × blocks × bins). The codes take a fifth of the memory of the counts.

    Attributes
    ----------
    codes : uint8 (clips, first filters, frames, rows, columns)
    openness : float32 (clips, first filters × blocks)
        The share of each block's votes that count.
    """

    architecture: Architecture
    codes: NDArray[np.uint8]
    openness: NDArray[np.float32]

    dtype = np.dtype(np.uint16)

    @property
    def shape(self) -> tuple[int, int]:
        n_clips, n_blocks = self.openness.shape
        return n_clips, n_blocks * 2**self.architecture.n_bits

    def piece(self, rows: NDArray[np.intp], start: int, stop: int) -> NDArray[Any]:
        n_bits = self.architecture.n_bits
        blocks = self.architecture.blocks(self.codes.shape[2:])
        first_block, skipped = divmod(start, 2**n_bits)
        end_block = -(-stop // 2**n_bits)
        counts = _core.block_counts(
            self.codes,
            self.openness,
            rows,
            first_block,
            end_block,
            n_bits=n_bits,
            block=blocks.size,
            stride=blocks.stride,
            root_scale=ROOT_SCALE if self.architecture.root else 0,
        )
        return counts[:, skipped : skipped + stop - start]
