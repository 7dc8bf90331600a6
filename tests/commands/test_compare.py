import json

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client

from pemlife.campaign.comparison import compare
from pemlife.campaign.stacks import named_logs
from pemlife.commands.compare import run
from pemlife.core import InputError
from pemlife.report.compare import answer_sentences, caution_sentences

RATES = {"A1": 20.2, "A2": 19.8, "A3": 21.1, "B1": 26.2, "B2": 24.9, "B3": 26.8}  # µV/h per cell
GROUPS = {"A": "A*", "B": "B*"}


@pytest.fixture
def logs(tmp_path):
    rng, time_h = np.random.default_rng(0), np.arange(0, 600, 0.5)
    (tmp_path / "logs").mkdir()
    for name, rate in RATES.items():
        voltage_v = 100 * (0.63 - 1e-6 * rate * time_h) + rng.normal(0, 0.02, len(time_h))
        log = pd.DataFrame({"Time (h)": time_h, "Current (A)": 240, "Voltage (V)": voltage_v})
        log.to_csv(tmp_path / f"logs/{name}.csv", index=False)
    return sorted((tmp_path / "logs").iterdir())


def test_files_and_words_though_one_log_is_unreadable_and_one_name_is_markup(logs, tmp_path):
    broken, odd = tmp_path / "B4.csv", tmp_path / "=1+$x^$ & y.csv"
    (pd.read_csv(logs[0]) * [1, 1, 1.01]).to_csv(odd, index=False)
    broken.write_text("no,log\n")
    text = run([*logs, broken, odd], tmp_path / "out", {"A": "A*", "<b>": "B*.csv"}, cells=100)
    stacks, summary = pd.read_csv(tmp_path / "out/stacks.csv"), (tmp_path / "out/summary.json").read_text()
    assert stacks["stack"].tolist() == [*RATES, "'=1+$x^$ & y"]
    assert stacks.rate_uv_per_h_per_cell[:6].tolist() == pytest.approx(list(RATES.values()), rel=0.03)
    assert stacks.eval("rate_low < rate_uv_per_h_per_cell < rate_high").all()
    (pair,) = json.loads(summary)["differences"]
    median, low, high = pair["rate_uv_per_h_per_cell"]
    assert pair["groups"] == ["A", "<b>"]
    assert 3 < low < median < high < 8
    assert "<b> ages 5." in text and "B4 is left out" in text
    page = (tmp_path / "out/compare.html").read_text(encoding="utf-8")
    assert "&lt;b&gt; ages" in page and "<b>" not in page and "://" not in page


def test_a_lone_folder_is_a_campaign_and_unknown_cells_are_assumed(logs):
    result = compare(logs[0].parent, workers=1)
    assert [stack.name for stack in result.stacks] == list(RATES)
    assert result.table().rate_uv_per_h_per_cell[0] == pytest.approx(20.2 * 0.65 / 0.63, rel=0.03)
    assert result.differences == ()


def test_one_number_of_cells_for_stacks_of_two_sizes_is_questioned(logs):
    small = pd.read_csv(logs[1])
    small["Voltage (V)"] *= 0.6
    result = compare({"large": logs[0], "small": small}, cells=100, workers=1)
    assert "A new cell comes out at 0.38 to 0.63 V" in " ".join(caution_sentences(result))


def test_stacks_with_one_file_name_are_told_apart():
    assert list(named_logs(["a/log.csv", "b/log.csv"])) == ["a/log", "b/log"]
    with pytest.raises(InputError, match="given twice"):
        named_logs(["a/log.csv", "b/../a/log.csv"])


@pytest.mark.parametrize(
    ("groups", "message"),
    [({"C": "C*"}, "matches no stack"), ({"A": "A*", "first": "?1"}, "A1 matches both")],
)
def test_groups_that_make_no_sense_are_refused(logs, groups, message):
    with pytest.raises(InputError, match=message):
        compare(logs, groups)


def test_no_usable_log_is_a_refusal(tmp_path):
    with pytest.raises(InputError, match=r"(?s)no log that can be used.*absent"):
        compare([tmp_path / "absent.csv", tmp_path / "gone.csv"])
    with pytest.raises(InputError, match=r"no file or folder at .*absent"):
        compare(tmp_path / "absent", GROUPS)


def campaign(**designs):
    """Three logs of each design, which is its length of test and its loss at each age."""
    rng, logs = np.random.default_rng(1), {}
    for design, (test_h, loss) in designs.items():
        time_h = np.arange(test_h) + 0.5
        for number, share in enumerate((0.96, 1, 1.04)):
            voltage_v = 3.3 * (1 - share * loss(time_h)) + rng.normal(0, 1e-3, test_h)
            logs[f"{design}{number}"] = pd.DataFrame(
                {"time_h": time_h, "current_a": 70, "voltage_v": voltage_v}
            )
    return logs


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((800, lambda t: 2e-5 * t), (800, lambda t: 1.5e-5 * t + 0.05 * (t > 500))),
        ((800, lambda t: 2e-5 * t), (800, lambda t: 1.5e-5 * t + 0.05 * ((t - 600).clip(0) / 200) ** 2)),
        ((400, lambda t: 6e-4 * t**0.6), (1600, lambda t: 7.5e-4 * t**0.6)),
        ((1600, lambda t: 6e-4 * t**0.6), (400, lambda t: 7.5e-4 * t**0.6)),
    ],
    ids=["step", "collapse", "worse and tested longer", "worse and tested shorter"],
)
def test_the_design_that_lasts_longer_is_named(a, b):
    result = compare(campaign(A=a, B=b), GROUPS, cells=5, workers=1)
    (pair,) = result.differences
    assert pair.rate_uv_per_h_per_cell.low > 0 and pair.life.operating_h.high < 0
    assert answer_sentences(result)["A against B."][0].startswith("A lasts about")


def test_tests_that_stopped_at_the_end_of_life_count_whole():
    logs = campaign(A=(1200, lambda t: 5e-5 * t), B=(500, lambda t: 2.5e-4 * t))
    (pair,) = compare(logs, GROUPS, workers=1).differences
    assert pair.equal_age_h == pytest.approx(1200, abs=1)
    assert pair.life.lives_operating_h == pytest.approx((2000, 400), rel=0.05)
    assert pair.life.operating_h.low < -1600 < pair.life.operating_h.high


def test_a_copy_or_an_earlier_export_counts_once_but_a_stack_that_only_begins_alike_stays(logs):
    a, b = pd.read_csv(logs[0]), pd.read_csv(logs[3])
    result = compare({"A1 - Copy": a, "A1": logs[0], "B1": b, "B1 old": b[:701]}, GROUPS, workers=1)
    assert result.copies == {"A1 - Copy": "A1", "B1 old": "B1"}
    assert result.differences[0].stacks == (1, 1) and not result.differences[0].life.settled
    assert "A1 - Copy is a copy of A1" in " ".join(caution_sentences(result))
    assert compare({"A1": a, "A2": pd.concat([a[:100], b[100:]])}, workers=1).copies == {}


def test_a_dask_cluster_gives_the_local_result(logs):
    local = compare(logs, GROUPS, workers=1)
    cluster = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, joblib.parallel_config(backend="dask"):
        remote = compare(logs, GROUPS)
        assert sum(cluster.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    pd.testing.assert_frame_equal(remote.table(), local.table())
    assert remote.differences == local.differences


def test_a_rounded_or_thinned_copy_counts_once_but_stacks_that_share_noise_or_a_rate_stay(logs):
    a, voltage = pd.read_csv(logs[0]), "Voltage (V)"
    noise_v = np.random.default_rng(5).normal(0, 0.02, len(a))
    others = {
        "rounded": a.round(2),
        "thinned": a[::2],
        "late": a[20:],
        "same bench": a.assign(**{voltage: a[voltage] - 2e-5 * a["Time (h)"]}),
        "same rate": a.assign(**{voltage: 63 - 20.2e-4 * a["Time (h)"] + noise_v}),
    }
    assert set(compare({"A1": a, **others}, workers=1).copies) == {"rounded", "thinned", "late"}


def test_a_stack_that_failed_in_its_first_hours_keeps_its_design_from_winning():
    logs = campaign(A=(600, lambda t: 1e-5 * t), B=(600, lambda t: 3e-5 * t))
    result = compare(logs | {"A9": campaign(A=(15, lambda t: 0.01 * t))["A1"]}, GROUPS, workers=1)
    assert result.differences[0].life.obstacle == "early_failure" and not result.differences[0].life.settled
    assert "A9 is left out: It failed too early" in " ".join(caution_sentences(result))


def test_a_log_that_begins_in_mid_life_settles_nothing():
    logs = campaign(A=(1000, lambda t: 3e-5 * t), B=(1000, lambda t: 2.8e-5 * t))
    result = compare(
        {name: log[700:] if name < "B" else log for name, log in logs.items()}, GROUPS, workers=1
    )
    assert result.differences[0].life.obstacle == "late_start"
