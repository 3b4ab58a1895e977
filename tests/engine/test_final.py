"""The last epoch and the final figures share a pass over the data, which changes no figure."""

import pytest
import torch

from ablate.engine import final, loop
from ablate.engine.call import Call
from ablate.engine.resident import Resident
from ablate.engine.run import RunSpec, train_runs
from tests.custom_models import Convolves
from tests.support import CPU, dataset, recipe


class AlwaysDrops(Convolves):
    def forward(self, inputs):
        return super().forward(inputs * (torch.rand_like(inputs) > 0.2))


class WarmsUp(Convolves):
    steps = 0

    def forward(self, inputs):
        self.steps += self.training
        return super().forward(inputs) * min(1, self.steps / 10)


def record(model, *overrides):
    run = RunSpec("run", recipe("trainer.epochs=3", *overrides, model=Call(model)), seed=0)
    return train_runs([run], Resident(dataset(), CPU), loop.Observer())[0].record


def test_the_last_weights_predict_each_row_once():
    class Counted(Convolves):
        def forward(self, inputs):
            if not torch.is_grad_enabled() and len(inputs) > 100:  # probes take a few rows
                batches.append(len(inputs))
            return super().forward(inputs)

    batches, data = [], dataset()
    record(Counted)
    assert sum(batches) == 3 * (len(data.train) + len(data.val)) + len(data.test)


@pytest.mark.parametrize("model", [Convolves, AlwaysDrops])
@pytest.mark.parametrize("method", ["l1", "ema", "swa", "snapshot", "early_stopping"])
def test_figures_equal_those_of_a_pass_of_their_own(monkeypatch, model, method):
    # So high a rate that the last epoch need not be the best.
    overrides = f"regularizer={method}", "trainer.schedule=constant", "trainer.lr=1"
    shared = record(model, *overrides).figures
    monkeypatch.setattr(final, "_is_just", lambda *_: False)
    assert shared | {"seconds": 0} == record(model, *overrides).figures | {"seconds": 0}


def test_the_last_epoch_is_measured_like_the_others():
    short, long = (
        record(Convolves, "trainer.schedule=constant", f"trainer.epochs={n}") for n in (2, 3)
    )
    assert short.history[1] == pytest.approx(long.history[1], rel=1e-6)


def test_the_model_that_trained_is_the_one_that_is_tested():
    assert record(WarmsUp).figures["test_accuracy"] > 0.8
