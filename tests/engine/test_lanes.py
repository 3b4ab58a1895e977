"""Runs that take turns. What only a GPU can show is in test_devices.py."""

import dataclasses
import random

import numpy as np
import pytest
import torch
from torch import nn

from ablate.engine import loop
from ablate.engine.call import Call
from ablate.engine.member import Member, Task
from ablate.engine.rehearsal import rehearse
from ablate.engine.resident import Resident
from ablate.engine.run import RunSpec, train_runs
from ablate.engine.summaries import stacked_totals
from ablate.protocol import Fit
from tests.custom_models import Convolves
from tests.support import CPU, dataset, fit, recipe, weights


def test_runs_take_turns_and_end_as_they_would_alone():
    class Order(loop.Observer):
        def epoch_finished(self, member):
            order.append(member.task.name)

    order = []
    alone = [
        recipe("regularizer=[l1,dropout]", "augmentation=mixup", f"trainer.epochs={epochs}")
        for epochs in (3, 1, 2)
    ]
    abreast = [dataclasses.replace(one, abreast=True) for one in alone]
    together = fit(abreast, dataset(), observer=Order())
    assert order == ["0-0", "1-0", "2-0", "0-0", "2-0", "0-0"]
    for one, other in zip(together, fit(alone, dataset()), strict=True):
        torch.testing.assert_close(weights(one), weights(other), atol=0, rtol=0)


class RollsDice(Convolves):
    def forward(self, inputs):
        chance = random.random() + np.random.rand() + torch.rand(()).item()
        return super().forward(inputs) * (1 + self.training * chance / 10)


class Shuffles(Convolves):
    def __init__(self):
        super().__init__()
        self.order = random.sample(range(10), 10)

    def forward(self, inputs):
        return super().forward(inputs)[:, self.order]


class SharesALayer(Convolves):
    layer = nn.Threshold(-1, -1)

    def __init__(self):
        super().__init__()
        self.shared = self.layer

    def forward(self, inputs):
        return super().forward(inputs) * (1 + self.shared.training)


@pytest.mark.parametrize("model", [RollsDice, Shuffles, SharesALayer])
def test_a_models_own_state_stays_with_its_run(model):
    def records(runs):
        results = train_runs(runs, Resident(dataset(), CPU), loop.Observer())
        return [(r.record.history, r.record.figures | {"seconds": 0}) for r in results]

    runs = [
        RunSpec(str(seed), recipe(f"trainer.epochs={n}", model=Call(model), abreast=True), seed)
        for seed, n in enumerate((3, 1, 2))
    ]
    assert records(runs) == [records([run])[0] for run in runs]


@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_runs_take_turns_only_on_a_gpu(device):
    trained = recipe(f"trainer.device={device}", model=Call(Convolves))
    assert rehearse(trained, Resident(dataset(), CPU), ()).recipe.abreast == (device == "cuda")


def test_a_run_that_fills_a_gpu_has_it_to_itself():
    trained = recipe("trainer.device=cuda", "model=cnn", "trainer.batch_size=100000")
    assert not rehearse(trained, Resident(dataset(), CPU), ()).recipe.abreast


def test_a_stack_is_measured_like_its_members():
    data, rows = Resident(dataset(), CPU), dataset().val
    trained = recipe("trainer.epochs=1", stacked=True)
    fitted = fit(trained, dataset(), seeds=range(3))
    network = Member(Task("run", trained, Fit(0, dataset().train, 1)), data).network
    totals = stacked_totals(network, [weights(one) for one in fitted], rows)
    expected = [[one.history[0][name] for name in ("val_loss", "val_accuracy")] for one in fitted]
    np.testing.assert_allclose(np.array(totals) / len(rows), expected, rtol=1e-5)
