"""Each feature through its function, its command and its notebook, at the usual size and at ten times it."""

from contextlib import chdir
from pathlib import Path

from bench_curves import write_stack
from harness import PEMLIFE, Row, best_of, measure, run_process

EARLIER = [f"stacks/{n}.csv" for n in range(1, 5)]


def write_inputs(times):
    """Simulated stacks of 24 cells on a load cycle in shifts, a plan for them, sweeps, and a drive cycle."""
    import numpy as np
    import polars as pl

    from pemlife.logs.simulate_bench import Bench, simulate_bench
    from pemlife.logs.simulate_fcdlc import simulate_fcdlc

    def write(frame, path):
        pl.from_pandas(frame).write_csv(path, float_precision=6)

    Path("stacks").mkdir()
    for n in range(6):
        shifts = {"run_h": 10, "stop_h": 14, "reversible": 0.005, "cold_starts": True, "duty": "cycle"}
        bench = Bench(
            1000 * times, 1 / 60, 24, loss_per_kh=(0.05 + 0.003 * n) / times, logs_cells=True, **shifts
        )
        write(simulate_bench(bench, seed=700 + n).log, f"stacks/{n}.csv")
    time_h = np.arange(168 * 3600 * times) / 3600
    current_a = np.random.default_rng(700).choice([4.0, 20, 45, 70], len(time_h) // 30).repeat(30)
    pl.DataFrame({"time_h": time_h, "current_a": current_a * (time_h % 24 < 6)}).write_csv("plan.csv")
    write_stack(Path(), 8 * times)
    write(simulate_fcdlc(range(30 * times), seed=700).log, "drive.csv")
    Path("drive.toml").write_text("cells = 1\narea_cm2 = 25\ntemperature_c = 85\n")


def function(feature, times):
    """The first call in a process, as a user meets it, but with the imports done."""
    import pemlife
    from pemlife.voltage.breakdown import breakdown

    for name in (
        pemlife.__all__ if feature == "track" else ("outlook", "compare", "earlier_stacks", "plan_of")
    ):
        getattr(pemlife, name)

    def like():
        young = pemlife.indicator("stacks/0.csv", until_h=600 * times)
        return pemlife.outlook(young, like=pemlife.earlier_stacks(EARLIER, young))

    def duty():
        health = pemlife.indicator("stacks/0.csv")
        return pemlife.outlook(health, duty=pemlife.plan_of("plan.csv", health.rated_current_a))

    def track():
        from pemlife.voltage.scores import predictions, split

        log = pemlife.read_log("drive.csv").frame
        tracker = pemlife.fit_tracker(split(log, 3 * times)[0], pemlife.read_cell("drive.toml"))
        return predictions(tracker, log, 3 * times)

    jobs = {
        "forecast": lambda: pemlife.outlook(pemlife.indicator("stacks/0.csv")),
        "forecast --like": like,
        "forecast --duty": duty,
        "compare": lambda: pemlife.compare("stacks"),
        "curves": lambda: breakdown("sweeps", "cell.toml", "spectra"),
        "track": track,
    }
    return {"seconds": best_of(1, jobs[feature])[0]}


def features(times):
    """Each feature's size, the arguments of its command, and those of its notebook if that takes a file."""
    stack, report = f"{1000 * times:,} h in {60_000 * times:,} rows", "09 -p log stacks/0.csv"
    yield "forecast", stack, "stacks/0.csv", report
    yield (
        "forecast --like",
        f"4 earlier stacks of {1000 * times:,} h",
        f"stacks/0.csv --until {600 * times} --like {' --like '.join(EARLIER)}",
        f"{report} -p until_h {600 * times} -p like {','.join(EARLIER)}",
    )
    plan = f"{stack}, and a plan of {168 * 3600 * times:,}"
    yield "forecast --duty", plan, "stacks/0.csv --duty plan.csv", f"{report} -p duty plan.csv"
    yield "compare", f"6 stacks of {1000 * times:,} h", "stacks", ""
    yield (
        "curves",
        f"{8 * times} sweeps and spectra",
        "sweeps --cell cell.toml --impedance spectra",
        "11 -p curves sweeps -p cell cell.toml -p impedance spectra",
    )
    yield "track", f"{30 * 1180 * times:,} rows", f"drive.csv --cell drive.toml --train-until {3 * times}", ""


def rows(scratch):
    for times in 1, 10:
        (scratch / str(times)).mkdir()
        with chdir(scratch / str(times)):
            write_inputs(times)
            for feature, size, arguments, notebook in features(times):
                routes = {"function": measure(function, feature, times)}
                if notebook:
                    routes[f"notebook {notebook[:2]}"] = run_process([PEMLIFE, "run", *notebook.split()])
                command = run_process([PEMLIFE, feature.split()[0], *arguments.split(), "--out", "results"])
                note = "; ".join(f"{route} {cost['seconds']:.2g} s" for route, cost in routes.items())
                yield Row(f"`pemlife {feature}`", size, command, note=note)
            campaign = run_process([PEMLIFE, "run", "10", "-p", "stacks_per_design", 3 * times])
            yield Row("notebook 10", f"{6 * times} stacks of 1,000 h", campaign)
