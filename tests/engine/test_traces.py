"""A CPU replays a step only where that is safe and repays, and no bit of a result shows it."""

import dataclasses

import pytest
import torch
from torch import nn

from ablate.engine import replay
from ablate.engine.call import Call
from ablate.engine.network import Network
from ablate.engine.optimizers import SGD
from ablate.engine.resident import Resident
from ablate.engine.traces import CpuTraces
from ablate.protocol import Fit
from ablate.regularizers.penalties import L2
from tests.support import (
    CPU,
    RUNNABLE,
    CountedTraces,
    Tracer,
    dataset,
    fit,
    recipe,
    rig_that_replays,
    study,
)


def network(trained):
    return Network(trained, Resident(dataset(), CPU), Fit(0, dataset().train, 60))


@pytest.mark.parametrize("override", RUNNABLE)
def test_replaying_a_method_changes_no_bit(monkeypatch, override):
    rig = rig_that_replays(override)
    (expected,) = rig.train([rig.run()])
    monkeypatch.setitem(replay.RECORDERS, "cpu", tracer := Tracer())
    tracer.max_graphs = 1
    (found,) = rig.train([rig.run()])
    torch.testing.assert_close(found.members, expected.members, atol=0, rtol=0)
    assert found.record.history == expected.record.history
    assert tracer.replays > 1


def test_a_view_follows_its_tensor_from_step_to_step():
    total, step = torch.zeros(2, 3), torch.ones(3, 2)

    def add_rows():
        doubled = 2 * step
        doubled.T[1].neg_()
        total[:, 1:].add_(doubled.T[:, :2])

    graph = CpuTraces().record(add_rows)
    total.zero_()
    for _ in range(2):
        step.copy_(torch.arange(6).view(3, 2))
        graph()
    assert total.tolist() == [[0, 0, 8], [0, -4, -12]]


@pytest.mark.parametrize("reshape", [lambda x: x[x > 0], lambda x: x.clone().unsqueeze_(0)])
def test_shapes_that_may_change_are_not_recorded(reshape):
    with pytest.raises(RuntimeError, match="shape"):
        CpuTraces().record(lambda: reshape(torch.randn(4)).sum())


@pytest.mark.parametrize(("epochs", "is_replayed"), [(20, False), (60, True)])
def test_a_search_counts_its_later_waves(monkeypatch, epochs, is_replayed):
    monkeypatch.setitem(replay.RECORDERS, "cpu", traces := CountedTraces())
    search = ("hydra/sweeper=optuna", "hydra.sweeper.n_trials=20", "seeds=1", "model=linear")
    study("regularizer=l2", f"trainer.epochs={epochs}", *search)
    # Three waves and a confirmation, each with 16 full batches an epoch.
    assert traces.replays == is_replayed * 4 * (16 * epochs - 2)


def test_recording_makes_no_progress_bar_and_so_no_semaphore(monkeypatch):
    monkeypatch.setattr("tqdm.tqdm.get_lock", lambda: pytest.fail("a lock was made"))
    CpuTraces().record(lambda: torch.ones(2) * 2)


def test_only_the_first_trace_must_repay_the_import():
    traces, runs = CpuTraces(), [network(recipe(stacked=True))]
    assert not traces.repays(runs, 1000, rounds=1)
    traces.record(lambda: None)
    assert traces.repays(runs, 1000, rounds=1)
    assert not traces.repays(runs, 100, rounds=100)


class Own(L2):
    elementwise = True


class OwnTrainer(SGD):
    pass


def own_model():
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 10))


@pytest.mark.parametrize(
    ("overrides", "changes", "is_replayed"),
    [
        (("model=deep_mlp", "regularizer=[l1,dropout]"), {}, True),
        (("model=cnn",), {}, False),
        (("model.hidden=[2048,2048]",), {}, False),
        (("model=linear", "trainer.batch_size=1024"), {}, False),
        (("trainer.precision=bf16",), {}, False),
        ((), {"trainer": OwnTrainer(**vars(recipe().trainer))}, False),
        ((), {"model": Call(own_model)}, False),
        (("augmentation=custom", "augmentation.custom._target_=torch.nn.Dropout"), {}, False),
    ],
)
def test_only_small_dense_steps_of_our_own_code_are_replayed(overrides, changes, is_replayed):
    runs = [network(recipe(*overrides, **changes))]
    assert CpuTraces().repays(runs, 10_000, rounds=1) == is_replayed


def test_one_arm_with_a_users_method_keeps_its_stack_from_being_replayed():
    arms = [recipe(), recipe(methods={"regularizer.own": Own(lam=0.1)})]
    assert not CpuTraces().repays(list(map(network, arms)), 10_000, rounds=1)


@pytest.mark.parametrize(("replayed", "agrees"), [(1e-30, True), (2e-30, False)])
def test_the_least_difference_counts_and_a_diverged_neighbour_does_not(replayed, agrees):
    one, other = (torch.tensor([value, torch.nan, torch.inf]) for value in (replayed, 1e-30))
    assert CpuTraces().agrees(one, other, before=torch.ones(3)) == agrees


@pytest.mark.parametrize(("regularizer", "replays"), [("l2", 2 * 134 - 2), ("early_stopping", 0)])
def test_a_cohort_that_may_end_at_any_epoch_waits(monkeypatch, regularizer, replays):
    monkeypatch.setattr("ablate.engine.traces._STEPS_FOR_THE_IMPORT", 0)
    monkeypatch.setattr("ablate.engine.traces._STEPS_FOR_A_TRACE", 200)
    monkeypatch.setitem(replay.RECORDERS, "cpu", traces := CountedTraces())
    trained = recipe(f"regularizer={regularizer}", "trainer.batch_size=8", "trainer.epochs=2")
    fit(dataclasses.replace(trained, stacked=True), dataset())
    assert traces.replays == replays
