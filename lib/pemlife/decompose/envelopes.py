"""The inner step of sifting, compiled: cubic splines through a series' maxima and through its minima.

These are PyEMD's own envelopes, to rounding. Built with scipy, they take nearly all of a CEEMD's time.
"""

import numpy as np
from numpy.typing import NDArray

from pemlife.compiled import compiled
from pemlife.core import FloatArray

Indices = NDArray[np.intp]
MIRRORED = 2  # extrema of each kind that are reflected beyond an end, so that the splines cover the series


@compiled
def extrema(series: FloatArray) -> tuple[Indices, Indices]:
    """Where the local maxima are, and the minima. A flat top counts once, at its middle."""
    maxima, minima = np.empty(len(series), np.intp), np.empty(len(series), np.intp)
    peaks = troughs = level_since = 0
    last_change = 0.0
    for i in range(1, len(series)):
        change = series[i] - series[i - 1]
        if change != 0:
            # Written always and kept only at a turn: on noise, a branch would be mispredicted half the time.
            maxima[peaks] = minima[troughs] = (level_since + i - 1) // 2
            peaks += (last_change > 0) & (change < 0)
            troughs += (last_change < 0) & (change > 0)
            last_change, level_since = change, i
    return maxima[:peaks], minima[:troughs]


@compiled
def _mirror(series: FloatArray, maxima: Indices, minima: Indices) -> tuple[int, Indices, Indices]:
    """The point about which to reflect the start, and the maxima and minima to reflect (Rilling's rule)."""
    maximum_first = maxima[0] < minima[0]
    near, far = (maxima, minima) if maximum_first else (minima, maxima)
    start_is_inside = series[0] > series[far[0]] if maximum_first else series[0] < series[far[0]]
    axis, of_near, of_far = 0, near[:MIRRORED], far[:MIRRORED]
    if not start_is_inside:  # so the first sample is an extremum itself
        of_far = np.append(np.zeros(1, np.intp), far[: MIRRORED - 1])
    elif len(near) > 1:
        beyond_first = near[1 : MIRRORED + 1]
        reaches_past_start = min(beyond_first[-1], of_far[-1]) >= 2 * near[0]
        if reaches_past_start:
            axis, of_near = near[0], beyond_first
    return (axis, of_near, of_far) if maximum_first else (axis, of_far, of_near)


@compiled
def _slopes(knots: Indices, values: FloatArray) -> FloatArray:
    """A cubic spline's slope at each knot: not-a-knot ends, or natural ones where there are only three."""
    count = len(knots)
    width = (knots[1:] - knots[:-1]).astype(np.float64)
    chord = (values[1:] - values[:-1]) / width
    below, diagonal, above, right = np.empty((4, count))
    for k in range(1, count - 1):
        below[k], diagonal[k], above[k] = width[k], 2 * (width[k - 1] + width[k]), width[k - 1]
        right[k] = 3 * (width[k] * chord[k - 1] + width[k - 1] * chord[k])
    for end, inner, beside in ((0, 1, above), (-1, -2, below)):
        if count == 3:
            diagonal[end], beside[end], right[end] = 2, 1, 3 * chord[end]
        else:
            both = width[end] + width[inner]
            diagonal[end], beside[end] = width[inner], both
            weighted = (width[end] + 2 * both) * width[inner] * chord[end] + width[end] ** 2 * chord[inner]
            right[end] = weighted / both
    for k in range(1, count):  # Thomas's algorithm for a tridiagonal system
        factor = below[k] / diagonal[k - 1]
        diagonal[k] -= factor * above[k - 1]
        right[k] -= factor * right[k - 1]
    right[-1] /= diagonal[-1]
    for k in range(count - 2, -1, -1):
        right[k] = (right[k] - above[k] * right[k + 1]) / diagonal[k]
    return right


@compiled
def _spline(knots: Indices, values: FloatArray, samples: int) -> FloatArray:
    """The cubic spline through the knots, at 0, 1, … `samples` − 1."""
    slopes, curve = _slopes(knots, values), np.empty(samples)
    for k in range(len(knots) - 1):
        per_width = 1 / (knots[k + 1] - knots[k])
        chord = (values[k + 1] - values[k]) * per_width
        square = (3 * chord - 2 * slopes[k] - slopes[k + 1]) * per_width
        cube = (slopes[k] + slopes[k + 1] - 2 * chord) * per_width**2
        for i in range(max(knots[k], 0), min(knots[k + 1] + 1, samples)):
            x = i - knots[k]
            curve[i] = values[k] + x * (slopes[k] + x * (square + x * cube))
    return curve


@compiled
def envelopes(series: FloatArray, maxima: Indices, minima: Indices) -> tuple[FloatArray, FloatArray]:
    """The upper and the lower envelope of a series with at least three extrema."""
    last = len(series) - 1
    start_axis, start_maxima, start_minima = _mirror(series, maxima, minima)
    # The end is the start of the reversed series, so these count backwards from the last sample.
    end_axis, end_maxima, end_minima = _mirror(series[::-1], last - maxima[::-1], last - minima[::-1])

    def through(start: Indices, inside: Indices, end: Indices) -> FloatArray:
        knots = np.concatenate((2 * start_axis - start[::-1], inside, last - (2 * end_axis - end)))
        return _spline(knots, series[np.concatenate((start[::-1], inside, last - end))], len(series))

    return through(start_maxima, maxima, end_maxima), through(start_minima, minima, end_minima)
