"""Other ways to compute what mecore computes, each written to be as fast as its tools allow."""

import cv2
import numba
import numpy as np
from numba import int16, uint8, uint64
from skimage.feature import local_binary_pattern

RING = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))
compiled = numba.njit(fastmath=True, error_model="numpy", nogil=True)
inlined = numba.njit(fastmath=True, inline="always")

_OWN = [c for c in range(256) if (c ^ (c >> 1 | (c & 1) << 7)).bit_count() <= 2]
UNIFORM = np.array([_OWN.index(c) if c in _OWN else 58 for c in range(256)])


@inlined
def _compare(out, c, r0, r1, r2, r3, r4, r5, r6, r7):
    for x in range(uint64(len(out))):
        v = c[x]
        out[x] = (
            uint8(r0[x] >= v)
            | uint8(r1[x] >= v) << 1
            | uint8(r2[x] >= v) << 2
            | uint8(r3[x] >= v) << 3
            | uint8(r4[x] >= v) << 4
            | uint8(r5[x] >= v) << 5
            | uint8(r6[x] >= v) << 6
            | uint8(r7[x] >= v) << 7
        )


@compiled
def lbp_top_numba(clip, grid):
    """Vectorised codes of whole frames, then three tables at once, so that increments overlap."""
    frames, rows, columns = clip.shape
    counts = np.zeros((grid, grid, 3, 256), np.uint32)
    flat, y, t = clip.ravel(), columns, rows * columns
    codes = np.empty((3, t - 2 * y - 2), np.uint8)
    a, b, c = codes[0], codes[1], codes[2]
    edges = -(-np.arange(grid + 1) * (columns - 2) // grid)
    for frame in range(1, frames - 1):
        p = frame * t + y + 1
        f = flat
        _compare(
            a,
            f[p:],
            f[p + 1 :],
            f[p + 1 - y :],
            f[p - y :],
            f[p - 1 - y :],
            f[p - 1 :],
            f[p - 1 + y :],
            f[p + y :],
            f[p + 1 + y :],
        )
        _compare(
            b,
            f[p:],
            f[p + 1 :],
            f[p + 1 + t :],
            f[p + t :],
            f[p - 1 + t :],
            f[p - 1 :],
            f[p - 1 - t :],
            f[p - t :],
            f[p + 1 - t :],
        )
        _compare(
            c,
            f[p:],
            f[p + t :],
            f[p + t - y :],
            f[p - y :],
            f[p - t - y :],
            f[p - t :],
            f[p - t + y :],
            f[p + y :],
            f[p + t + y :],
        )
        for row in range(rows - 2):
            band = counts[row * grid // (rows - 2)]
            for cell in range(grid):
                table = band[cell]
                for x in range(uint64(row * y + edges[cell]), uint64(row * y + edges[cell + 1])):
                    table[0, a[x]] += 1
                    table[1, b[x]] += 1
                    table[2, c[x]] += 1
    tables, out = counts.reshape(-1, 256), np.zeros((grid * grid * 3, 59), np.float32)
    for i in range(len(tables)):
        for code in range(256):
            out[i, UNIFORM[code]] += tables[i, code]
    return out.ravel()


def lbp_top_skimage(clip, grid):
    """scikit-image samples bilinearly and in floats, so its ties fall a little differently."""
    planes = [
        np.array([local_binary_pattern(each, 8, 1) for each in view])
        for view in (clip, clip[::-1].transpose(1, 0, 2), clip.transpose(2, 1, 0))
    ]
    codes = [planes[0], planes[1].transpose(1, 0, 2)[::-1], planes[2].transpose(2, 1, 0)]
    rows, columns = (np.arange(n - 2) * grid // (n - 2) for n in clip.shape[1:])
    cells = (rows[:, None] * grid + columns) * 59
    counts = [
        np.bincount(
            (cells + UNIFORM[c[1:-1, 1:-1, 1:-1].astype(int)]).ravel(), minlength=grid**2 * 59
        )
        for c in codes
    ]
    return np.hstack([each.reshape(-1, 59) for each in counts]).ravel()


@inlined
def _direction(r0, r1, r2, r3, r4, r5, r6, r7):
    a, b, c, d = int16(r0) + r1, int16(r2) + r3, int16(r4) + r5, int16(r6) + r7
    s0, s1, s2, s3 = (
        int16(8 * (a + r7)),
        int16(8 * (a + r2)),
        int16(8 * (b + r1)),
        int16(8 * (b + r4)),
    )
    s4, s5, s6, s7 = (
        int16(8 * (c + r3)),
        int16(8 * (c + r6)),
        int16(8 * (d + r5)),
        int16(8 * (d + r0)),
    )
    most = max(
        int16(s0 + 7),
        int16(s1 + 6),
        int16(s2 + 5),
        int16(s3 + 4),
        int16(s4 + 3),
        int16(s5 + 2),
        int16(s6 + 1),
        s7,
    )
    least = min(
        s0,
        int16(s1 + 1),
        int16(s2 + 2),
        int16(s3 + 3),
        int16(s4 + 4),
        int16(s5 + 5),
        int16(s6 + 6),
        int16(s7 + 7),
    )
    return uint8(~most & 7), uint8(least & 7)


@compiled
def _ildnp_codes(out, c, r0, r1, r2, r3, r4, r5, r6, r7):
    for x in range(uint64(len(out))):
        most, least = _direction(r0[x], r1[x], r2[x], r3[x], r4[x], r5[x], r6[x], r7[x])
        v = c[x]
        above = uint8(
            uint8(r0[x] > v)
            | uint8(r1[x] > v) << 1
            | uint8(r2[x] > v) << 2
            | uint8(r3[x] > v) << 3
            | uint8(r4[x] > v) << 4
            | uint8(r5[x] > v) << 5
            | uint8(r6[x] > v) << 6
            | uint8(r7[x] > v) << 7
        )
        out[x] = most << 5 | least << 2 | (above >> most & 1) << 1 | above >> least & 1


@compiled
def ildnp_numba(clip):
    frames, rows, columns = clip.shape
    counts = np.zeros((2, 256), np.uint32)
    f, y, t = clip.ravel(), columns, rows * columns
    codes = np.empty((2, t - 2 * y - 2), np.uint8)
    for frame in range(1, frames - 1):
        p = frame * t + y + 1
        for plane, r in enumerate((1, y)):
            _ildnp_codes(
                codes[plane],
                f[p:],
                f[p + r :],
                f[p + r - t :],
                f[p - t :],
                f[p - r - t :],
                f[p - r :],
                f[p - r + t :],
                f[p + t :],
                f[p + r + t :],
            )
        for row in range(rows - 2):
            for x in range(uint64(row * y), uint64(row * y + columns - 2)):
                counts[0, codes[0, x]] += 1
                counts[1, codes[1, x]] += 1
    joint = counts.reshape(2, 64, 4)
    return np.hstack((joint.sum(axis=2), joint.sum(axis=1))).ravel()


@compiled
def elcbp_numba(clip, grid):
    """The plain loop that one writes from the paper."""
    frames, rows, columns = clip.shape
    counts, ring = np.zeros((grid, grid, 1028), np.uint32), np.empty(8, np.int32)
    steps, response = np.array(RING), np.empty(3, np.int32)
    for t in range(1, frames - 1):
        for y in range(1, rows - 1):
            for x in range(1, columns - 1):
                cell = counts[(y - 1) * grid // (rows - 2), (x - 1) * grid // (columns - 2)]
                for k in range(3):
                    centre, code, total = clip[t + k - 1, y, x], 0, 0
                    for i in range(8):
                        code |= (clip[t + 1, y + steps[i, 0], x + steps[i, 1]] >= centre) << i
                        total += clip[t + k - 1, y + steps[i, 0], x + steps[i, 1]]
                    cell[256 * k + code] += 1
                    response[k] = 8 * np.int32(centre) - total
                for k, (ay, ax) in enumerate(((0, 1), (1, 0), (1, 1), (1, -1))):
                    for i in range(8):
                        ring[i] = clip[t + steps[i, 0], y + steps[i, 1] * ay, x + steps[i, 1] * ax]
                    most, least = _direction(
                        ring[0], ring[1], ring[2], ring[3], ring[4], ring[5], ring[6], ring[7]
                    )
                    cell[768 + 64 * k + 8 * most + least] += 1
                cell[1024 + 2 * (response[1] >= response[0]) + (response[2] >= response[1])] += 1
    return counts.ravel()


def _votes(right, down, bins, cells, weighted):
    magnitude, angle = cv2.cartToPolar(right, down)
    # cartToPolar is a little off, and the axes and diagonals are borders of bins.
    index = (
        cells + (angle * np.float32(bins / 2 / np.pi) + np.float32(4e-4)).astype(np.int32) % bins
    )
    return np.bincount(
        index.ravel(), (magnitude if weighted else magnitude > 0).ravel(), cells.max() + bins
    )


def _cells(shape, grid, bins):
    rows, columns = (np.arange(n, dtype=np.int32) * grid // n for n in shape)
    return (rows[:, None] * grid + columns) * bins


def phog_opencv(clip):
    cells, total = _cells(np.subtract(clip.shape[1:], 2), 4, 12), 0
    for frame in clip:
        right, down = (cv2.Sobel(frame, cv2.CV_32F, 1 - y, y)[1:-1, 1:-1] for y in (0, 1))
        total += _votes(right, down, 12, cells, True)
    levels = [total.reshape(n, 4 // n, n, 4 // n, 12).sum(axis=(1, 3)).ravel() for n in (1, 2, 4)]
    return np.concatenate(levels)


def hog_top_opencv(clip, grid, weighted):
    cells, total = _cells(np.subtract(clip.shape[1:], 2), grid, 8), np.zeros((3, grid * grid * 8))
    for t in range(1, len(clip) - 1):
        dx, dy = (cv2.Sobel(clip[t], cv2.CV_32F, 1 - y, y, ksize=1)[1:-1, 1:-1] for y in (0, 1))
        dt = cv2.subtract(clip[t + 1], clip[t - 1], dtype=cv2.CV_32F)[1:-1, 1:-1]
        total += [_votes(*pair, 8, cells, weighted) for pair in ((dx, dy), (dx, dt), (dy, dt))]
    return total.reshape(3, -1, 8).swapaxes(0, 1).ravel()


@compiled
def lbp_sip_numba(clip, grid):
    frames, rows, columns = clip.shape
    counts = np.zeros((grid, grid, 64), np.uint32)
    f, y, t = clip.ravel(), columns, rows * columns
    codes, edges = (
        np.empty(t - 2 * y - 2, np.uint8),
        -(-np.arange(grid + 1) * (columns - 2) // grid),
    )
    for frame in range(1, frames - 1):
        p = frame * t + y + 1
        _compare(
            codes,
            f[p:],
            f[p + 1 :],
            f[p - y :],
            f[p - 1 :],
            f[p + y :],
            f[p - t :],
            f[p + t :],
            f[p:],
            f[p:],
        )
        for row in range(rows - 2):
            for cell in range(grid):
                table = counts[row * grid // (rows - 2), cell]
                for x in range(uint64(row * y + edges[cell]), uint64(row * y + edges[cell + 1])):
                    table[codes[x] & 63] += 1
    joint = counts.reshape(-1, 4, 16)
    return np.hstack((joint.sum(axis=1), joint.sum(axis=2))).ravel()


def gabor_opencv(clip):
    """Separable filters that share their passes with their mirror images, on one cell."""
    sums = np.zeros((5, 8))
    for scale in range(5):
        wavelength = 4 * 2 ** (scale / 2)
        steps = np.arange(-np.ceil(1.5 * wavelength), np.ceil(1.5 * wavelength) + 1) / wavelength
        bell = np.exp(-2 * steps**2) / np.exp(-2 * steps**2).sum()
        for o in range(5):
            x, y = (bell * np.exp(2j * np.pi * steps * f(np.pi * o / 8)) for f in (np.cos, np.sin))
            for frame in clip.astype(np.float32):
                rr, ri, ir, ii = (
                    cv2.sepFilter2D(frame, -1, a, b)
                    for a in (x.real, x.imag)
                    for b in (y.real, y.imag)
                )
                sums[scale, o] += cv2.sumElems(cv2.magnitude(rr - ii, ri + ir))[0]
                if 0 < o < 4:
                    sums[scale, 8 - o] += cv2.sumElems(cv2.magnitude(rr + ii, ri - ir))[0]
    return sums.ravel()


def magnify_opencv(clip, gains):
    """The running means sit at half size, as the finest level has no gain."""
    out = np.empty_like(clip)
    for t, frame in enumerate(clip):
        whole = frame.astype(np.float32)
        half = cv2.pyrDown(whole)
        if t == 0:
            fast, slow = half.copy(), half.copy()
        cv2.accumulateWeighted(half, fast, 0.4)
        cv2.accumulateWeighted(half, slow, 0.05)
        levels = [fast - slow]
        for _ in gains[2:]:
            levels.append(cv2.pyrDown(levels[-1]))
        added = levels[-1] * np.float32(gains[-1] - gains[-2])
        for level in range(len(levels) - 2, -1, -1):
            up = cv2.pyrUp(added, dstsize=levels[level].shape[::-1])
            added = cv2.scaleAdd(levels[level], gains[level + 1] - gains[level], up)
        cv2.add(whole, cv2.pyrUp(added, dstsize=frame.shape[::-1]), out[t], dtype=cv2.CV_8U)
    return out


def tim_matmul(clip, weights):
    mixed = weights @ clip.reshape(len(clip), -1).astype(np.float32)
    return cv2.add(mixed, 0, dtype=cv2.CV_8U).reshape(-1, *clip.shape[1:])


def convolutions_opencv(clip, first, second, patch):
    """72 rank-one filters: a matrix product in time, then sepFilter2D. Gives the 64 maps."""

    def layer(volume, filters):
        lag = np.arange(len(volume)) - np.arange(len(volume))[:, None] + patch[0] // 2
        for t, y, x in (np.split(each, np.cumsum(patch[:2])) for each in filters):
            band = np.where((lag >= 0) & (lag < patch[0]), t[lag % patch[0]], 0)
            mixed = (band @ volume.reshape(len(volume), -1)).reshape(volume.shape)
            for frame in mixed:
                cv2.sepFilter2D(frame, -1, x, y, frame, borderType=cv2.BORDER_CONSTANT)
            yield mixed

    return [list(layer(each, second)) for each in layer(clip.astype(np.float32), first)]


@compiled
def chi_squared_numba(X):
    out = np.zeros((len(X), len(X)))
    for start in range(0, X.shape[1], 512):
        block = X[:, start : start + 512].copy()
        for i in range(len(X)):
            for j in range(i):
                a, b, total = block[i], block[j], np.float32(0)
                for k in range(uint64(len(a))):
                    total += (a[k] - b[k]) ** 2 / (a[k] + b[k] + np.float32(1e-30))
                out[i, j] += total
    return out + out.T
