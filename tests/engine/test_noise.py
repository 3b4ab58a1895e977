"""Noise that is drawn for many steps at once, as on a GPU, is as good as noise drawn for each."""

import random
from dataclasses import dataclass
from unittest import mock

import numpy as np
import pytest
import torch
from hydra.utils import get_class
from scipy.stats import ks_2samp

from ablate.cli.catalogue import options
from ablate.engine import noise
from ablate.protocol import Method, Strength
from ablate.testing.rig import Rig, recipe_of
from tests.support import RUNNABLE

NOISY = [
    option.override
    for option in options()
    if option.override in RUNNABLE
    and "_target_" in option.node
    and get_class(option.node["_target_"]).draw is not Method.draw
]
SIZES = [16] * 150 + [5]


def drawn(rig, seeds=(0,)):
    members = [rig.member(rig.run(seed, stacked=True)) for seed in seeds]
    return list(noise.Noise(members, torch.stack).for_epoch(SIZES))


@pytest.mark.parametrize("override", NOISY)
def test_noise_drawn_ahead_has_the_same_shapes_and_distribution(monkeypatch, override):
    rig = Rig.on_first_problem(recipe_of(override).methods)
    expected = drawn(rig)
    monkeypatch.setitem(noise.STEPS_AHEAD, "cpu", 64)
    with_a_neighbour = drawn(rig, (7, 0))
    with mock.patch.object(noise, "_drawn_ahead", wraps=noise._drawn_ahead) as blocks:
        found = drawn(rig)
    assert [call.args[2] for call in blocks.call_args_list[1:]] == [64, 64, 22] or not found[0]
    for name in expected[0]:
        assert [step[name].shape for step in found] == [step[name].shape for step in expected]
        ahead, plain, beside = (
            torch.stack([step[name][-1] for step in steps[:-1]]).flatten(1)
            for steps in (found, expected, with_a_neighbour)
        )
        assert torch.equal(ahead, beside)
        assert len(ahead.unique(dim=0)) > 0.8 * len(plain.unique(dim=0))
        # The values of one step need not be independent, so a few of each are compared.
        assert ks_2samp(ahead[:, :3].flatten(), plain[:, :3].flatten()).statistic < 0.15


@pytest.mark.parametrize(
    "source",
    [
        lambda own: own.numpy.random(),
        lambda own: np.random.rand(),
        lambda own: random.random(),
        lambda own: own.uniform(1).item(),
    ],
)
def test_chance_that_vmap_cannot_see_is_drawn_anew_for_each_step(monkeypatch, source):
    @dataclass(frozen=True, kw_only=True)
    class Dice(Method):
        def draw(self, random, setup, rows):
            return {"number": torch.tensor(source(random), dtype=torch.float64)}

    rig = Rig.on_first_problem({"dice": Dice()})
    monkeypatch.setitem(noise.STEPS_AHEAD, "cpu", 64)
    assert len({float(step["noise/dice/number"]) for step in drawn(rig)}) == len(SIZES)


@dataclass(frozen=True, kw_only=True)
class Shortcut(Method):
    std: Strength

    def draw(self, random, setup, rows):
        return {"number": torch.tensor(self.std and random.numpy.random())}


def test_a_neighbour_that_draws_in_another_way_changes_nothing(monkeypatch):
    rig = Rig.on_first_problem({"dice": Shortcut(std=0.1)})
    monkeypatch.setitem(noise.STEPS_AHEAD, "cpu", 64)
    members = [
        rig.member(rig.run(stacked=True, methods={"dice": Shortcut(std=std)})) for std in (0.0, 0.1)
    ]
    beside = noise.Noise(members, torch.stack).for_epoch(SIZES)
    for step, alone in zip(beside, drawn(rig), strict=True):
        assert step["noise/dice/number"].tolist() == [0, alone["noise/dice/number"].item()]
