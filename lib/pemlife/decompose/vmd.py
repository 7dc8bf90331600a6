"""Variational mode decomposition (Dragomiretskiy and Zosso 2014; CV-TriESN paper, Eq. 6).

The usual code mirrors the series and takes its FFT. That is a DCT-II times a phase which the iteration
never changes, so here the iteration is real, half as long and in place.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.fft import dct, idct

from pemlife.compiled import compiled_sums
from pemlife.core import FloatArray, InputError
from pemlife.decompose.series import checked_series


@compiled_sums
def _sweep(spectra: FloatArray, residual: FloatArray, centres: FloatArray, alpha: float) -> float:
    """Update each mode and its centre frequency in place; return the squared size of the change."""
    step, change = 0.5 / len(residual), 0.0
    for k in range(len(centres)):
        mode, centre, power, moment = spectra[k], centres[k], 0.0, 0.0
        for i in range(len(residual)):
            frequency = i * step
            unexplained = residual[i] + mode[i]
            new = unexplained / (1 + alpha * (frequency - centre) ** 2)
            change += (new - mode[i]) ** 2
            power += new * new
            moment += frequency * new * new
            mode[i], residual[i] = new, unexplained - new
        if power > 0:
            centres[k] = moment / power
    return change


def vmd(
    values: ArrayLike,
    modes: int = 11,
    alpha: float = 2000.0,
    top_frequency: float = 0.5,
    tolerance: float = 1e-9,
    iterations: int = 500,
) -> FloatArray:
    """`modes` rows from slow to fast, then the residual; together they sum to `values`.

    Each mode is a Wiener filter of what the others leave, û_k = (x̂ − Σ û_others) / (1 + α·(f − f_k)²), and
    f_k moves to the mode's centre of power. The centres start evenly spread below `top_frequency`, in
    cycles a sample. The iteration ends when the change is under `tolerance` times the series' energy.
    """
    series = checked_series(values, 2, "VMD")
    if modes < 1 or not alpha > 0:
        raise InputError(f"VMD needs at least one mode and a positive alpha, not {modes} and {alpha}.")
    spectra = np.zeros((modes + 1, len(series)))
    spectra[-1] = dct(series)
    centres = np.linspace(0, top_frequency, modes, endpoint=False)
    enough = tolerance * np.sum(spectra[-1] ** 2)
    for _ in range(iterations):
        if _sweep(spectra, spectra[-1], centres, float(alpha)) <= enough:
            break
    return idct(spectra[[*np.argsort(centres), modes]], overwrite_x=True)
