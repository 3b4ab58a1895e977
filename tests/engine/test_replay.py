"""A replayed step does what the step itself would, or is not used.

A CPU's trace stands in for a CUDA graph: both repeat tensor operations, and run no Python.
"""

import dataclasses
import gc
import random
import weakref

import pytest
import torch
from torch import nn

from ablate.engine import replay
from ablate.engine.call import Call
from ablate.engine.cohort import Cohort
from ablate.engine.member import Member, Task
from ablate.engine.resident import Resident
from ablate.protocol import Fit
from tests.support import CPU, Tracer, dataset, fit, recipe, weights

SHORT = ("trainer.epochs=4", "trainer.batch_size=256")
STEPS = 4 * 5  # four full batches and a short one in each epoch


def member(*overrides):
    return Member(
        Task("run", recipe(*overrides), Fit(0, dataset().train, 9)), Resident(dataset(), CPU)
    )


def replays_while_equal(monkeypatch, trained, seeds=(0,)):
    expected = fit(trained, dataset(), seeds)
    monkeypatch.setitem(replay.RECORDERS, "cpu", tracer := Tracer())
    for one, other in zip(expected, fit(trained, dataset(), seeds), strict=True):
        torch.testing.assert_close(weights(one), weights(other), atol=0, rtol=0)
    return tracer.replays


@pytest.mark.parametrize(
    ("overrides", "stacked"),
    [
        (("regularizer=[elastic,dropout,max_norm,ema]", "augmentation=[shift,mixup]"), True),
        (("trainer=adam", "regularizer=[l1,swa]"), True),
        (("trainer=rmsprop", "regularizer=[l2,batch_norm,weight_noise]"), False),
    ],
)
def test_all_but_the_first_steps_of_each_shape_are_replayed(monkeypatch, overrides, stacked):
    trained = recipe(*SHORT, *overrides, stacked=stacked)
    assert replays_while_equal(monkeypatch, trained, (0, 1)[: 1 + stacked]) == STEPS - 2 * 2


class Dense(nn.Linear):
    def __init__(self):
        super().__init__(64, 10)
        self.calls = 0
        self.register_buffer("mean", torch.zeros(()))

    def forward(self, inputs):
        return super().forward(inputs.flatten(1)) * (self.factor(inputs) if self.training else 1)


class WarmsUp(Dense):
    def factor(self, inputs):
        self.calls += 1
        return 1 if self.calls < 10 else 2


class RollsDice(Dense):
    def factor(self, inputs):
        return 1 if random.random() < 0.9 else 2


class Drops(Dense):
    def factor(self, inputs):
        return nn.functional.dropout(torch.ones(10), 1e-4)


class ReplacesABuffer(Dense):
    def factor(self, inputs):
        self.mean = (self.mean + inputs.mean()) / 2
        return 1 + self.mean


class Branches(Dense):
    def factor(self, inputs):
        return 1 if inputs.sum() > 0 else 2


class Recurrent(Dense):
    def __init__(self):
        super().__init__()
        self.rows = nn.GRU(8, 1, batch_first=True)

    def factor(self, inputs):
        return 1 + self.rows(inputs[:, 0])[0][:, -1]


@pytest.mark.parametrize("model", [WarmsUp, RollsDice, Drops, ReplacesABuffer, Branches, Recurrent])
def test_a_step_that_needs_python_is_never_replayed(monkeypatch, model):
    trained = dataclasses.replace(recipe(*SHORT), model=Call(model))
    assert replays_while_equal(monkeypatch, trained) == 0


def test_a_graph_that_froze_an_input_is_dropped(monkeypatch):
    monkeypatch.setitem(replay.RECORDERS, "cpu", tracer := Tracer())
    state = {"sum": torch.zeros(())}
    replayer = replay.Replayer(state, [member().network])
    replayer.start_epoch(10, rounds=1)
    for number in range(1, 11):
        replayer.take(
            lambda inputs: state["sum"].add_(inputs["n"].tolist()[0]), {"n": torch.tensor([number])}
        )
    assert (state["sum"], tracer.replays) == (55, 1)


def test_a_number_that_changes_between_epochs_ends_the_replays(monkeypatch):
    monkeypatch.setitem(replay.RECORDERS, "cpu", tracer := Tracer())
    cohort = Cohort([member(*SHORT)])
    cohort.train_epoch()
    cohort.network.model.temperature = 2.0
    cohort.train_epoch()
    assert tracer.replays == 2  # the first epoch's third and fourth steps


def test_a_cohort_and_its_graphs_go_without_the_collector():
    cohort = Cohort([member(*SHORT, "regularizer=sam")])
    gc.disable()
    try:
        cohort.train_epoch()
        cohort = weakref.ref(cohort)
        assert cohort() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(("replayed", "agrees"), [(2.005, True), (2.02, False), (torch.nan, False)])
def test_a_cuda_graph_may_miss_a_hundredth_of_the_steps_change(replayed, agrees):
    assert replay.CudaGraphs().agrees(*map(torch.tensor, (replayed, 2.0, 1.0))) == agrees
