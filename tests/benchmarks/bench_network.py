"""Training the paper's LSTM beside a plain torch loop; time to equal error; memory; a step in ONNX."""

import time

from harness import Row, measure

BATCH, TIMED_BATCHES, TIMED_EPOCHS = 4096, 30, 3


def _test(cycles):
    from pemlife.core import shipped
    from pemlife.logs.simulate_fcdlc import simulate_fcdlc
    from pemlife.voltage.cell import read_cell

    return simulate_fcdlc(cycles), read_cell(shipped("data") / "cells/fcdlc.toml")


def epoch(count, plain):
    """One epoch over `count` windows, scaled up from its first batches, and the error that those reach."""
    import numpy as np
    import torch
    from torch.utils.data import DataLoader, TensorDataset

    from pemlife.voltage.tracker import Design, fit_tracker, paper
    from pemlife.voltage.tracker.training import Schedule, Task, train
    from pemlife.voltage.tracker.windows import Windows

    test, cell = _test(range(80))
    warm_up = Schedule(1, epoch_windows=BATCH)
    tracker = fit_tracker(test.log, cell, Design("hybrid-lstm"), schedule=warm_up)
    few, network = paper.windows_of(test.log, tracker.inputs, hybrid=True), tracker.network
    measured, planned = (np.resize(each, (count + 10, each.shape[1])) for each in (few.measured, few.planned))
    windows, answers = Windows(measured, planned, np.zeros(count + 10, int)), measured[:, 0]
    if plain:
        x = torch.from_numpy(np.hstack([measured[:-1], planned[1:]])).unfold(0, 10, 1).transpose(1, 2)
        assert np.array_equal(x[5], windows[np.array([15])][0])
        batches = iter(DataLoader(TensorDataset(x, torch.from_numpy(answers[10:])), BATCH, shuffle=True))
        adam = torch.optim.Adam(network.parameters(), 0.005)
        next(batches)  # the shuffle is paid once an epoch, so it must not be scaled up
        start = time.perf_counter()
        for _, (x, y) in zip(range(TIMED_BATCHES), batches, strict=False):
            adam.zero_grad()
            torch.nn.functional.mse_loss(network(x), y).backward()
            adam.step()
    else:
        start = time.perf_counter()
        schedule = Schedule(1, epoch_windows=TIMED_BATCHES * BATCH)
        train(network, Task(windows, answers, torch.nn.functional.mse_loss), schedule, 0)
    seconds = (time.perf_counter() - start) * count / (TIMED_BATCHES * BATCH)
    some = np.arange(10, 20_000)
    with torch.no_grad():
        predicted = network.eval()(torch.from_numpy(windows[some])).numpy()
    return {"seconds": seconds, "error": float(np.std(predicted - answers[some]))}


def whole_fit(model):
    """The fit of the recorded `life` study. The paper's network trains a few of its epochs, scaled up."""
    from pemlife.logs.simulate_fcdlc import CYCLES
    from pemlife.studies.networks import plan
    from pemlife.voltage.scores import errors_v, predictions, split
    from pemlife.voltage.tracker import DEFAULT, Design, fit_tracker
    from pemlife.voltage.tracker.training import Schedule

    study = plan("life")
    test, cell = _test(range(0, CYCLES, study.every_nth_cycle))

    def fit(schedule):
        start = time.perf_counter()
        training = split(test.log, 250)[0]
        tracker = fit_tracker(training, cell, Design(model), curve=test.first_curve, schedule=schedule)
        return time.perf_counter() - start, tracker

    fit(Schedule(1, epoch_windows=256))  # the first fit pays for imports
    if model == DEFAULT:
        seconds, tracker = fit(None)
        return {"seconds": seconds, "rmse_v": errors_v(predictions(tracker, test.log, 250)).rmse[model]}
    set_up, some = fit(Schedule(0))[0], fit(Schedule(TIMED_EPOCHS))[0]
    return {"seconds": set_up + (some - set_up) * study.schedule.epochs / TIMED_EPOCHS}


def final_error():
    from pemlife.studies.recorded import recorded

    life = recorded("hybrid-rnn-life.csv")
    return {"rmse_v": life.query("span == 'test' and model == 'hybrid-lstm'").rmse_v.min()}


def write_life(path):
    from pemlife.logs.simulate_fcdlc import simulate_fcdlc

    simulate_fcdlc().log.to_parquet(path, compression=None, use_dictionary=False)
    return {}


def track(path, model, out):
    from pemlife.commands.track import run
    from pemlife.core import shipped

    start = time.perf_counter()
    run([path], shipped("data") / "cells/fcdlc.toml", 250, out, model=model)
    return {"seconds": time.perf_counter() - start}


def step(folder):
    """A sample's time in onnxruntime, in a monitor of the paper's LSTM, and in that LSTM alone, by turns."""
    import numpy as np
    import onnxruntime
    import torch

    from pemlife import Monitor, fit_tracker
    from pemlife.voltage.tracker import Design
    from pemlife.voltage.tracker.export import export_onnx
    from pemlife.voltage.tracker.training import Schedule

    torch.set_num_threads(1)
    test, cell = _test(range(4))
    training, later = test.log[:2000], test.log[2000:4000]
    export_onnx(fit_tracker(training, cell), f"{folder}/tracker.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(f"{folder}/tracker.onnx", options)
    lstm = fit_tracker(training, cell, Design("hybrid-lstm"), schedule=Schedule(1))
    monitor, window = Monitor(lstm), torch.zeros(1, 10, len(lstm.inputs.scale))
    feed = {"state": np.zeros(session.get_inputs()[-1].shape)}

    def graph(row):
        feed.update({name: np.array([row[name]]) for name in ("time_h", "current_a", "voltage_v")})
        feed["state"] = session.run(None, feed)[-1]

    ways = {
        "graph": graph,
        "monitor": lambda row: monitor.step(**row),
        "network": lambda _: lstm.network(window),
    }
    seconds, samples = {name: [] for name in ways}, later.to_dict("records")
    for first in range(0, len(samples), 100):
        for name, way in ways.items():
            with torch.no_grad():
                start = time.thread_time()
                for row in samples[first : first + 100]:
                    way(row)
                seconds[name].append(time.thread_time() - start)
    return {name: 100 * float(np.median(each)) for name, each in seconds.items()}


def rows(scratch):
    steps = measure(step, scratch)
    ours = steps | {"seconds": steps["graph"]}
    for name, peer in {
        "monitor": "a monitor of the paper's LSTM",
        "network": "that LSTM alone, in torch",
    }.items():
        theirs = steps | {"seconds": steps[name]}
        yield Row(
            "a step in onnxruntime", "10,000 steps", ours, peer, theirs, 10, "scaled from 2,000; one thread"
        )

    for count in (900_000, 9_000_000):
        ours, theirs = measure(epoch, count, False), measure(epoch, count, True)
        assert 0.5 < ours["error"] / theirs["error"] < 2
        note = f"LSTM of 64 units; both scaled from {TIMED_BATCHES} batches of {BATCH}"
        yield Row(
            "network training, one epoch",
            f"{count:,} windows",
            ours,
            "plain DataLoader loop",
            theirs,
            1.8,
            note,
        )

    ours, theirs = measure(whole_fit, "hybrid-residual"), measure(whole_fit, "hybrid-lstm")
    final_v = measure(final_error)["rmse_v"]
    assert ours["rmse_v"] < final_v
    note = (
        f"{1000 * ours['rmse_v']:.2f} mV against its recorded {1000 * final_v:.2f}, simulated; "
        f"its 150 epochs are scaled from {TIMED_EPOCHS}, in our faster loop"
    )
    yield Row(
        "network training, to equal error", "112,000 windows", ours, "the paper's LSTM", theirs, 10, note
    )

    measure(write_life, scratch / "life.parquet")
    for model in ("hybrid-residual", "hybrid-lstm"):
        ours = measure(track, scratch / "life.parquet", model, scratch / model)
        assert ours["peak_mb"] < 3000
        note = "read, train on 250 h, predict the rest and write; the limit is 3 GB"
        yield Row(f"`pemlife track`, {model}", "3.6 million rows, 17 columns", ours, note=note)
