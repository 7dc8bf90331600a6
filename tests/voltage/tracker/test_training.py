import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn.functional import mse_loss

from pemlife.voltage.tracker import Design, Tracker, predict
from pemlife.voltage.tracker.paper import PaperNetwork
from pemlife.voltage.tracker.static import StaticModel
from pemlife.voltage.tracker.training import Schedule, Task, train
from pemlife.voltage.tracker.windows import Inputs, Windows

TABLE = np.random.default_rng(0).normal(size=(700, 3))
WINDOWS, ANSWERS = Windows(TABLE[:, :2], TABLE[:, 2:], np.zeros(700, int)), TABLE[:, 0] + TABLE[:, 2]
LOG = pd.DataFrame({"time_h": np.arange(700.0), "current_a": TABLE[:, 1], "voltage_v": TABLE[:, 0]})


def network(gru=False, bidirectional=False):
    torch.manual_seed(0)
    return PaperNetwork(gru, 3, 8, bidirectional)


def tracker_of(net):
    static = StaticModel(np.linspace(0, 2, 9) ** 2, np.linspace(1, 0.6, 9))
    return Tracker(Design("hybrid-lstm"), Inputs(static, 1.5, (), np.zeros(3), np.ones(3)), net)


def weights(net):
    return torch.nn.utils.parameters_to_vector(net.parameters()).detach().cpu().numpy()


def test_the_network_has_the_weights_of_table_4():
    lstm, dense, output = 4 * 64 * (9 + 64 + 2), 64 * 65, 65
    assert len(weights(PaperNetwork(False, 9, 64, False))) == lstm + dense + output


def test_half_of_the_hidden_state_is_dropped_in_training_and_none_in_prediction():
    net, dropped = network(), []
    dense = next(layer for layer in net.modules() if isinstance(layer, torch.nn.Linear))
    dense.register_forward_pre_hook(lambda _, seen: dropped.append((seen[0] == 0).float().mean().item()))
    net.eval()
    train(net, Task(WINDOWS, ANSWERS, mse_loss), Schedule(epochs=1), seed=0)
    assert np.mean(dropped) == pytest.approx(0.5, abs=0.03)
    predict(tracker_of(net), LOG)
    assert dropped[-1] == 0


@pytest.mark.parametrize(("gru", "bidirectional"), [(False, False), (True, True)])
def test_training_in_chunks_equals_a_plain_loop_over_whole_batches(gru, bidirectional):
    ours, plain = network(gru, bidirectional), network(gru, bidirectional)
    ours.head[0].p = plain.head[0].p = 0.0  # the two would draw different dropout
    train(ours, Task(WINDOWS, ANSWERS, mse_loss), Schedule(epochs=4, drop_every=2), seed=0)
    adam = torch.optim.Adam(plain.parameters(), 0.005)
    steps = torch.optim.lr_scheduler.StepLR(adam, 2, 0.2)
    x, y = (torch.tensor(each[WINDOWS.targets], dtype=torch.float32) for each in (WINDOWS, ANSWERS))
    for _ in range(4):
        adam.zero_grad()
        mse_loss(plain(x), y).backward()
        adam.step()
        steps.step()
    assert weights(ours) == pytest.approx(weights(plain), abs=2e-5)


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path):
    schedule, checkpoint, calls = Schedule(epochs=5, batch=256, drop_every=2), tmp_path / "run.npz", []

    def loss(output, answer):
        calls.append(1)
        if len(calls) == 8:  # in the third epoch
            raise KeyboardInterrupt
        return mse_loss(output, answer)

    whole, resumed = network(), network()
    train(whole, Task(WINDOWS, ANSWERS, mse_loss), schedule, 0)
    with pytest.raises(KeyboardInterrupt):
        train(network(), Task(WINDOWS, ANSWERS, loss), schedule, 0, checkpoint)
    train(resumed, Task(WINDOWS, ANSWERS, loss), schedule, 0, checkpoint)
    assert len(calls) == 8 + 3 * 3
    assert np.array_equal(weights(resumed), weights(whole))


def test_the_number_of_threads_changes_no_weight_and_is_left_as_it_was():
    def trained(threads):
        torch.set_num_threads(threads)
        net, seen = network(), set()
        net.register_forward_hook(lambda *_: seen.add(torch.get_num_threads()))
        train(net, Task(WINDOWS, ANSWERS, mse_loss), Schedule(epochs=3), seed=0)
        predicted = predict(tracker_of(net), LOG)
        assert seen == {1} and torch.get_num_threads() == threads
        return np.r_[weights(net), predicted]

    before = torch.get_num_threads()
    try:
        assert np.array_equal(trained(1), trained(3))
    finally:
        torch.set_num_threads(before)
