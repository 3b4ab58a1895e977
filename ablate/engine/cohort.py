"""Runs that take their steps together. Only this file knows how their steps stack."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ablate.engine.member import Member
from ablate.engine.noise import Noise
from ablate.engine.products import ONEDNN_THRESHOLD, default_cpu_products
from ablate.engine.recipe import Recipe
from ablate.engine.replay import Replayer
from ablate.engine.resident import split_batches
from ablate.engine.step import Stepper, prefixed, section
from ablate.fields import varying_fields
from ablate.generators import kept_generators
from ablate.protocol import Tensors
from ablate.protocol.random import sent


@dataclass(frozen=True)
class _Arm:
    """Neighbours in a cohort that have the same methods."""

    places: slice
    stepper: Stepper
    settings: Tensors


class Cohort:
    """Either several runs whose tensors have a leading axis of runs, or one run as it is.

    Each member's `tensors` become views of the cohort's.
    """

    def __init__(self, members: Sequence[Member]) -> None:
        self.network = members[0].network
        self.recipe, self.data = self.network.recipe, self.network.data
        self.stacked = self.recipe.stacked
        if self.stacked and len(members) == 1:
            # A stack of one takes other kernels, which round differently.
            members = [members[0], members[0].twin()]
        self.members = members
        self._arms = list(self._by_arm())
        self._stepper = self._arms[0].stepper  # arms differ only after the backward pass
        self._trained, self._first_epoch = members[0].trained, members[0].epoch
        self.tensors = {
            key: _joined(self.stacked, [m.tensors[key] for m in members], like_weights=True)
            for key in members[0].tensors
        }
        for key in self._trained:
            self.tensors[key].requires_grad_()
        if self.stacked:
            for index, member in enumerate(members):
                member.tensors = {key: all.detach()[index] for key, all in self.tensors.items()}
        self._replayer = Replayer(self.tensors, [member.network for member in members])
        matrices = [p for p in self.network.model.parameters() if p.ndim > 1]
        self._smallest_matrix = min((matrix.numel() for matrix in matrices), default=0)
        self._noise = Noise(members, partial(_joined, self.stacked))
        self._for_hooks = {
            key: value for key, value in self.tensors.items() if not key.startswith("slot/")
        } | {
            key: self._numbers(values)
            for key, values in _settings(members, self.recipe.common()).items()
        }

    def train_epoch(self) -> None:
        for _ in self.steps():
            pass

    def steps(self) -> Iterator[None]:
        """Train an epoch, and pause after each step. Python's share of a step is kept small."""
        first = self.members[0]
        self.network.seed_torch("forward", first.epoch)
        columns, numbers = self._columns(), self._schedule()
        sizes = [rows.shape[-1] for rows in columns["batch/rows"]]
        self.network.model.train()
        self._replayer.start_epoch(self._steps_ahead(), first.task.rounds)
        with self._stepper.intercepting():
            for index, noise in enumerate(self._noise.for_epoch(sizes)):
                inputs = {key: values[index] for key, values in columns.items()}
                if not self.data.on_device:
                    inputs = self._gathered(inputs)  # a graph cannot fetch from the host
                inputs |= noise | {"numbers": numbers[index]}
                with self._products(sizes[index]):
                    replayed = self._replayer.take(self._step, inputs)
                # Other runs go on in the pause. A step that draws on the host is never replayed.
                with kept_generators() if self.recipe.abreast and not replayed else nullcontext():
                    yield
        self.network.model.eval()
        for member in self.members:
            member.progress.rows_seen += len(member.fit.rows) * self._stepper.passes
        if not self.stacked:
            # A model may replace a buffer rather than update it.
            first.tensors |= prefixed("buffer/", self.network.buffers())

    def _steps_ahead(self) -> int:
        """A cohort ends when a member stops. If one may, expect as many epochs as have passed."""
        setup, epoch = self.network.setup, self.members[0].epoch
        epochs = setup.epochs - epoch
        if self.recipe.using("after_epoch") or any(member.fit.stop for member in self.members):
            epochs = min(epochs, max(epoch - self._first_epoch, 1))
        return epochs * setup.steps_per_epoch

    def _columns(self) -> dict[str, tuple[Tensor, ...]]:
        """The epoch's row numbers, and what goes with them, in batches."""
        shuffled = [member.shuffled() for member in self.members]
        columns = {}
        for name in shuffled[0]:
            values = self.data.tensor(np.stack([member[name] for member in shuffled]))
            values = values if self.stacked else values[0]
            columns[f"batch/{name}"] = split_batches(values, self.network.setup.batch_size)
        return columns

    def _schedule(self) -> Tensor:
        """For each of the epoch's steps, the numbers that `_number_names` names."""
        setup, trainers = self.network.setup, [member.recipe.trainer for member in self.members]
        start = self.members[0].epoch * setup.steps_per_epoch
        counts = range(start, start + setup.steps_per_epoch)
        differing = self.members if self.recipe.using("schedule") else self.members[:1]
        shares = [[member.schedule(count, setup.steps) for member in differing] for count in counts]
        lr = _floats(shares) * _floats([trainer.lr for trainer in trainers])
        momentum = _floats([trainer.momentum for trainer in trainers])
        count = torch.tensor(counts).unsqueeze(1)
        coefficients = self.recipe.trainer.coefficients(lr, momentum, count)
        named = {"lr": lr, "count": count.float()} | prefixed("coefficient/", coefficients)
        self._number_names = list(named)
        table = torch.stack(torch.broadcast_tensors(*named.values()), 1)
        return sent(table if self.stacked else table[..., 0], self.data.device)

    def _gathered(self, inputs: Tensors) -> Tensors:
        """`inputs` with the rows themselves in place of their numbers."""
        inputs = dict(inputs)
        if "batch/targets" in inputs:
            inputs["batch/targets"] = inputs["batch/targets"].unsqueeze(-1)
        batch = self.data.rows(inputs.pop("batch/rows"))._asdict()
        return prefixed("batch/", {k: v for k, v in batch.items() if v is not None}) | inputs

    def _products(self, rows: int) -> AbstractContextManager[None]:
        """A tiny product would change kernels, and so its rounding, with the size of its stack."""
        is_tiny = self.stacked and rows * self._smallest_matrix <= ONEDNN_THRESHOLD
        return default_cpu_products() if is_tiny else nullcontext()

    def _step(self, inputs: Tensors) -> None:
        inputs = self._gathered(inputs) if self.data.on_device else dict(inputs)
        inputs |= zip(self._number_names, inputs.pop("numbers").unbind(), strict=True)
        context = self._for_hooks | {
            key: value
            for key, value in inputs.items()
            if not key.startswith(("batch/", "coefficient/"))
        }
        batch = prefixed("batch/", section(inputs, "batch/"))
        losses = self._lift(self._stepper.loss, context | batch)
        found = _gradients(losses.sum(), {key: self.tensors[key] for key in self._trained})
        with torch.no_grad():
            if arms := [arm for arm in self._arms if arm.stepper.uses("gradients")]:
                # Autograd may hand the same tensor, or an expanded one, to several parameters.
                given = context | prefixed("gradient/", _writable(found))
                for arm in arms:
                    self._lift(arm.stepper.adjust_gradients, self._part(given, arm))
            sizes = self._update(found, section(inputs, "coefficient/"))
            for arm in self._arms:
                if arm.stepper.uses("after_step"):
                    given = context | prefixed("size/", sizes)
                    self._lift(arm.stepper.after_step, self._part(given, arm))

    def _by_arm(self) -> Iterator[_Arm]:
        start = 0
        for _, group in itertools.groupby(self.members, lambda member: member.recipe.structure()):
            members = list(group)
            network, stop = members[0].network, start + len(members)
            # No cycle may keep a cohort alive: its graphs must go before the next are recorded.
            stepper = Stepper(network, partial(_differentiate, self.stacked))
            settings = _settings(members, network.recipe)
            numbers = {key: self._numbers(values) for key, values in settings.items()}
            yield _Arm(slice(start, stop), stepper, numbers)
            start = stop

    def _part(self, tensors: Tensors, arm: _Arm) -> Tensors:
        if len(self._arms) > 1:
            tensors = {key: value[arm.places] for key, value in tensors.items()}
        return tensors | arm.settings

    def _update(self, gradients: Tensors, coefficients: Tensors) -> Tensors:
        trainer = self.recipe.trainer
        by_rank: dict[int, Tensors] = {}
        sizes = {}
        for key, gradient in gradients.items():
            rank = gradient.ndim
            if self.stacked and rank not in by_rank:
                shape = (-1,) + (1,) * (rank - 1)
                by_rank[rank] = {name: value.view(shape) for name, value in coefficients.items()}
            slots = [self.tensors[f"slot/{slot}/{key}"] for slot in trainer.slots]
            aligned = by_rank.get(rank, coefficients)
            sizes[key] = trainer.update(self.tensors[key], gradient, slots, aligned)
        return sizes

    def _lift(self, function: Callable[[Tensors], Tensor], tensors: Tensors) -> Tensor:
        """Apply a function written for one run to all members."""
        if not self.stacked:
            return function(tensors)
        # Positional arguments spare vmap the work of flattening a dict.
        lifted = torch.vmap(lambda *values: function(dict(zip(tensors, values, strict=True))))
        return lifted(*tensors.values())

    def _numbers(self, values: list[float]) -> Tensor:
        numbers = sent(_floats(values), self.data.device)
        return numbers if self.stacked else numbers[0]


def _floats(values: list[float] | list[list[float]]) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)


def _joined(stacked: bool, values: list[Tensor], like_weights: bool = False) -> Tensor:
    if not stacked:
        return values[0]
    if like_weights and values[0].ndim == 2:
        # A stacked linear layer's gradient comes transposed; equal layouts update faster.
        return torch.stack([value.detach().T for value in values]).mT
    return torch.stack([value.detach() for value in values])


def _settings(members: Sequence[Member], recipe: Recipe) -> dict[str, list[float]]:
    """Each member's numbers for the methods of `recipe`."""
    return {
        f"setting/{key}/{name}": [getattr(member.recipe.methods[key], name) for member in members]
        for key, method in recipe.methods.items()
        for name in varying_fields(type(method))
    }


def _differentiate(stacked: bool, function: Callable[[Tensors], Tensor], at: Tensors) -> Tensors:
    if stacked:
        with torch.no_grad():
            return torch.func.grad(function)(at)
    leaves = {name: value.detach().requires_grad_() for name, value in at.items()}
    return _gradients(function(leaves), leaves)


def _gradients(loss: Tensor, at: Tensors) -> Tensors:
    found = torch.autograd.grad(loss, list(at.values()), materialize_grads=True)
    return dict(zip(at, found, strict=True))


def _writable(gradients: Tensors) -> Tensors:
    seen: set[int] = set()
    for key, gradient in gradients.items():
        if gradient.data_ptr() in seen or 0 in gradient.stride():
            gradients[key] = gradient.clone()
        seen.add(gradient.data_ptr())
    return gradients
