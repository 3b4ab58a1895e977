"""Every method off the CPU: on a GPU where there is one, and always on torch's `meta` device.

Like a GPU, `meta` refuses to mix its tensors with the host's; it also has no values to wait for.
"""

import dataclasses
from contextlib import nullcontext

import pytest
import torch
from torch import nn

from ablate.engine import loop, noise, replay
from ablate.engine.call import Call
from ablate.engine.cohort import Cohort
from ablate.engine.device import training_settings
from ablate.engine.member import Member, Task
from ablate.engine.rehearsal import rehearse
from ablate.engine.resident import Resident
from ablate.protocol import Fit, Random
from ablate.testing.rig import Rig, recipe_of
from tests.support import CPU, RUNNABLE, dataset, recipe, rig_that_replays, study, weights

GPU = torch.device("cuda")
WAITS_FOR_THE_GPU = {"regularizer=nuclear"}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture
def same_noise(monkeypatch):
    """Each device has a generator of its own kind, so draw on the CPU and move the numbers."""
    start = Random.__init__

    def on_the_host(self, generator, device):
        start(self, generator, CPU)
        self.destination = device

    def moved(draw):
        return lambda self, *arguments: draw(self, *arguments).to(self.destination)

    monkeypatch.setattr(Random, "__init__", on_the_host)
    monkeypatch.delitem(noise.STEPS_AHEAD, "cuda")
    for name in ("uniform", "normal", "permutation", "beta"):
        monkeypatch.setattr(Random, name, moved(getattr(Random, name)))


@pytest.fixture
def exact_kernels(monkeypatch):
    """TF32 can round a ReLU's input across zero, which hides what is being compared."""
    monkeypatch.setattr("ablate.engine.device.fast_products", lambda _: nullcontext())
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        yield


@pytest.fixture
def replays(monkeypatch):
    """Grows by one with each step that a CUDA graph takes."""
    taken, launch = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: taken.append(launch(graph)))
    return taken


def member_on(rig, device):
    data = Resident(rig.data.dataset, torch.device(device))
    return Member(rig.run().task(data), data)


def after_an_epoch(member):
    Cohort([member]).train_epoch()
    return member.tensors


def fit_on_a_gpu(trained, seeds, epochs=2):
    tasks = [Task(str(seed), trained, Fit(seed, dataset().train, epochs)) for seed in seeds]
    with training_settings(GPU, threads=1):
        return loop.train(tasks, Resident(dataset(), GPU), loop.Observer())


@pytest.mark.parametrize("override", RUNNABLE)
def test_a_step_stays_on_its_device_and_reads_no_value(same_noise, monkeypatch, override):
    rig = Rig.on_first_problem(recipe_of(override).methods)
    monkeypatch.setattr("ablate.engine.network.Network.seed_torch", lambda *_: None)
    with monkeypatch.context() as building:  # which may look at values, as a step may not
        building.setattr(torch.Tensor, "cpu", lambda sample: torch.zeros(sample.shape))
        building.setattr(torch.Tensor, "__bool__", lambda _: False)
        member = member_on(rig, "meta")
    assert all(value.is_meta for value in after_an_epoch(member).values())


@needs_gpu
@pytest.mark.parametrize("override", RUNNABLE)
def test_training_on_a_gpu_equals_that_on_a_cpu(same_noise, exact_kernels, replays, override):
    rig = rig_that_replays(override)
    expected = rig.train([rig.run(seed) for seed in (0, 1)])
    with training_settings(GPU, threads=1):
        on_gpu = dataclasses.replace(rig, data=Resident(rig.data.dataset, GPU))
        found = on_gpu.train([rig.run(seed) for seed in (0, 1)])
    for one, other in zip(found, expected, strict=True):
        torch.testing.assert_close(one.members, other.members, atol=1e-4, rtol=1e-3)
        assert one.record.history == [pytest.approx(f, abs=1e-3) for f in other.record.history]
    assert replays or override in WAITS_FOR_THE_GPU


@needs_gpu
@pytest.mark.parametrize("model", ["mlp", "cnn", "resnet18"])
def test_cuda_graphs_are_used_and_change_nothing(monkeypatch, exact_kernels, replays, model):
    methods = ("regularizer=[elastic,dropout]", "augmentation=[shift,mixup]")
    trained = recipe(f"model={model}", *methods, stacked=model == "mlp")
    (with_graphs,) = fit_on_a_gpu(trained, [0])
    assert len(replays) > 25
    monkeypatch.delitem(replay.RECORDERS, "cuda")
    torch.testing.assert_close(weights(with_graphs), weights(*fit_on_a_gpu(trained, [0])))


def with_own_dropout():
    layers = nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8), nn.Dropout(), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(8 * 6 * 6, 10))


@needs_gpu
def test_runs_side_by_side_equal_runs_alone(exact_kernels, replays):
    trained = recipe("regularizer=l1", "augmentation=shift", model=Call(with_own_dropout))
    with training_settings(GPU, threads=1):
        trained = rehearse(trained, Resident(dataset(), GPU), ()).recipe
    assert trained.abreast
    together = fit_on_a_gpu(trained, range(4))
    assert len(replays) > 4 * 25
    for seed, one in enumerate(together):
        alone = weights(*fit_on_a_gpu(trained, [seed]))
        torch.testing.assert_close(weights(one), alone, atol=0, rtol=0)


@needs_gpu
def test_data_that_stays_on_the_host_trains_alike(monkeypatch, exact_kernels, replays):
    trained = recipe("regularizer=l2", stacked=True)
    resident = [weights(one) for one in fit_on_a_gpu(trained, [0, 1])]
    monkeypatch.setattr("ablate.engine.resident._SHARE_OF_GPU_FOR_DATA", 0)
    torch.testing.assert_close([weights(one) for one in fit_on_a_gpu(trained, [0, 1])], resident)
    assert len(replays) > 2 * 25


@needs_gpu
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_study_on_a_gpu_learns(precision):
    finished = study("regularizer=l1", "trainer.device=cuda", f"trainer.precision={precision}")
    assert (finished.runs["test_accuracy"] > 0.8).all()
