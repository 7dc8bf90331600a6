"""The tables of a durability report, against simulated truth and against Faraday's law."""

import numpy as np
import pytest

import pemlife
from pemlife.logs.simulate_bench import CYCLE, Bench, simulate_bench


def outlook_of(bench, cells=10, **options):
    health = pemlife.indicator(simulate_bench(bench).log, cells=cells)
    return pemlife.outlook(health, with_backtest=False, **options)


@pytest.mark.parametrize("more", [{"reversible": 0.005, "run_h": 100}, {"warmer_k": -6, "change_h": 300}])
def test_the_rate_at_each_load_from_one_run(more):
    result = outlook_of(Bench(600, 0.05, duty="cycle", **more))
    loads, rated_uv_per_h = result.loads, 0.03 * 100 * result.health.reference_voltage_v
    assert loads.current_a.tolist() == pytest.approx(70 * CYCLE[1:], rel=0.02)
    true_uv_per_h = rated_uv_per_h * (1 + CYCLE[1:]) / 2
    assert loads.rate_uv_per_h_per_cell.tolist() == pytest.approx(true_uv_per_h, abs=1.5)


def test_a_loss_over_the_duty_is_not_passed_off_as_the_rated_loads():
    log = simulate_bench(Bench(300, 0.05, duty="cycle")).log
    rated, duty = (pemlife.outlook(pemlife.indicator(log, cells=10, loss_at=at)) for at in ("rated", "duty"))
    rates = [each.loads.rate_uv_per_h_per_cell.iloc[-1] for each in (rated, duty)]
    assert rates[1] == pytest.approx(rates[0], rel=0.1)
    assert "That is over its duty" in pemlife.sentences(duty)[0]


@pytest.mark.parametrize(("cells", "per", "scale"), [(10, "cell", 0.1), (None, "stack", 1)])
def test_each_runs_recovery_and_rates(cells, per, scale):
    result = outlook_of(Bench(750, reversible=0.01, run_h=150, stop_h=10, noise_v=1e-4), cells)
    runs, new_v = result.runs, scale * result.health.reference_voltage_v
    assert runs.from_h.tolist() == pytest.approx([0, 160, 320, 480, 640], abs=0.5)
    assert runs.operating_h.tolist() == pytest.approx([150] * 5, abs=0.5)
    truth = {"recovered_mv": 10, "reversible_uv_per_h": 1e4 / 150, "irreversible_uv_per_h": 30}
    for name, value in truth.items():
        *stopped, running = runs[f"{name}_per_{per}"]
        assert stopped == pytest.approx([value * new_v] * 4, rel=0.06) and np.isnan(running)


def test_hydrogen_agrees_with_the_efficiency_on_its_lower_heating_value():
    table = outlook_of(Bench(), loss_percent=[1, 10]).hydrogen.set_index("state")
    assert table.index.tolist() == ["new", "now", "at 10 % loss"]
    kwh_per_g = 0.03333 * table.voltage_v_per_cell / 1.253  # 33.33 kWh/kg, and the voltage of all that heat
    assert table.hydrogen_g_per_kwh.tolist() == pytest.approx(1 / kwh_per_g, rel=0.002)
    assert table.more_than_new_percent.tolist() == pytest.approx([0, 2.46, 11.11], abs=0.1)
    assert outlook_of(Bench(), None).hydrogen.hydrogen_g_per_kwh.isna().all()


def test_the_chance_of_lasting_falls_through_the_interval_and_knows_the_past():
    health = pemlife.indicator(simulate_bench(Bench()).log)

    def chance(loss_percent, target_h, **options):
        result = pemlife.outlook(
            health, loss_percent=loss_percent, target_h=target_h, with_backtest=False, **options
        )
        return result.target.chance.item()

    (life,) = pemlife.outlook(health, loss_percent=5, with_backtest=False).lives
    chances = [chance(5, 800 + hours) for hours in (life.low_h, life.median_h, life.high_h)]
    assert chances == pytest.approx([0.95, 0.5, 0.05], abs=0.04)
    assert chance(5, 800 + life.median_h, horizon_h=100) == pytest.approx(chances[1], abs=0.04)
    assert [chance(1.5, target_h) for target_h in (400, 600, 900)] == [1, 0, 0]  # it ended at 500 h
    for target_h in (0, -5, np.nan, 1e9):
        with pytest.raises(pemlife.InputError, match="target_h"):
            chance(5, target_h)
