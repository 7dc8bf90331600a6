import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from reservoirpy import nodes

import pemlife
from pemlife.core import InputError
from pemlife.forecast.models.triesn.reservoir import WASHOUT, closed_loop, random_reservoir

WAVES = np.sin(np.arange(700) / 5) + 0.3 * np.sin(np.arange(700) / 1.7)
SIGNAL = WAVES + 0.05 * np.random.default_rng(0).normal(size=700)


@pytest.mark.parametrize(("leak", "radius", "scaling"), [(0.3, 0.9, 0.5), (0.9, 0.5, 1.0), (0.6, 0.3, 40.0)])
def test_the_same_weights_give_reservoirpys_forecast(leak, radius, scaling):
    ours = random_reservoir(100, 0.05, seed=0)
    theirs = nodes.Reservoir(
        W=radius * ours.matrix(), Win=scaling * ours.input_weights[:, None], bias=0.0, lr=leak
    )
    rows = np.c_[theirs.run(SIGNAL[:, None]), SIGNAL]
    readout = nodes.Ridge(0.005, fit_bias=False).fit(rows[WASHOUT:-1], SIGNAL[WASHOUT + 1 :, None])
    row, expected, limit = rows[-1], [], np.abs(SIGNAL).max()
    for _ in range(100):
        value = readout.step(row).clip(-limit, limit)
        row = np.r_[theirs.step(value), value]
        expected.append(value[0])
    np.testing.assert_allclose(
        closed_loop(ours, SIGNAL, 100, leak, radius, 0.005, scaling), expected, atol=1e-6
    )


def test_a_closed_loop_continues_two_waves():
    forecast = closed_loop(random_reservoir(100, 0.05, 0), WAVES[:500], 100, 0.9, 0.7, 0.001, 0.2)
    np.testing.assert_allclose(forecast, WAVES[500:600], atol=0.15)


@pytest.mark.parametrize(("neurons", "density", "links"), [(100, 0.05, 5), (10, 0.01, 1)])
def test_any_connectivity_gives_a_unit_radius_and_a_finite_forecast(neurons, density, links):
    reservoir = random_reservoir(neurons, density, 0)
    assert (np.count_nonzero(reservoir.matrix(), axis=1) == links).all()
    assert np.abs(np.linalg.eigvals(reservoir.matrix())).max() == pytest.approx(1)
    assert np.isfinite(closed_loop(reservoir, SIGNAL, 1000, 0.9, 1.2, 0.001, 1.0)).all()


def test_refuses_a_reservoir_without_links():
    with pytest.raises(InputError, match="density"):
        random_reservoir(10, 0, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache is moved with XDG_CACHE_HOME")
def test_the_kernel_is_cached_when_the_package_cannot_be_written_to(tmp_path):
    package = tmp_path / "pemlife"
    shutil.copytree(Path(pemlife.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "forecast/models/triesn/__pycache__").touch()  # a file in the folder's place stops even root
    script = (
        "import numpy as np; from pemlife.forecast.models.triesn import reservoir as r;"
        "r.closed_loop(r.random_reservoir(10, 0.1, 0), np.ones(30), 5, 0.5, 0.5, 0.1, 1.0);"
        "print(sum(r._run.stats.cache_hits.values()), r._run.stats.cache_path)"
    )
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache"), "NUMBA_CACHE_DIR": ""}
    for expected_hits in "01":
        output = subprocess.check_output(
            [sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True
        )
        assert output.startswith(f"{expected_hits} {tmp_path / 'cache'}")
