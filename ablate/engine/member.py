"""One fit in progress: its tensors, its random streams and what happens between its epochs."""

import copy
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import torch
from torch import nn

from ablate.engine import evaluate
from ablate.engine.final import FinalPass
from ablate.engine.network import Network
from ablate.engine.recipe import Recipe
from ablate.engine.resident import Resident
from ablate.engine.step import copy_into, prefixed, section
from ablate.engine.summaries import summaries
from ablate.protocol import Ensemble, Epoch, Fit, Fitted, Random, Run, Schedule, Tensors
from ablate.protocol.fit import Figures
from ablate.streams import stream


@dataclass(frozen=True)
class Task:
    name: str  # unique within a store; names the checkpoint
    recipe: Recipe
    fit: Fit
    is_trial: bool = False  # skips the figures on training rows
    final: FinalPass | None = None  # for a fit that is a whole run
    rounds: float = 1  # as in `RunSpec`


@dataclass
class Progress:
    """With the tensors, all that a fit needs to go on after an epoch."""

    status: Literal["running", "ok", "diverged"] = "running"
    history: list[Figures] = field(default_factory=list)
    rows_seen: int = 0
    seconds: float = 0.0


class Member:
    def __init__(self, task: Task, data: Resident) -> None:
        self.task, self.recipe, self.fit = task, task.recipe, task.fit
        self.network = Network(self.recipe, data, self.fit)
        # A stack is measured at once, and would hold too many predictions.
        self._final = None if self.recipe.stacked else task.final
        if self._final:
            self._final.network = self.network
        self.progress = Progress()
        self._kept: Tensors = {}
        parameters, buffers = self.network.parameters(), self.network.buffers()
        if self.fit.start is not None:
            copy_into(parameters | buffers, self.fit.start)
        self.tensors = prefixed("parameter/", parameters) | prefixed("buffer/", buffers)
        for key, method in self.recipe.using("init").items():
            self.network.seed_torch(key, "init")
            for name, value in method.init(self._run(key), self.random(key, "init")).items():
                # A copy, so that no state is a reference to the weights that it was made from.
                state = value.detach().to(data.device, copy=True)
                self.tensors[f"state/{key}/{name}"] = state.requires_grad_(
                    isinstance(value, nn.Parameter)
                )
        self.schedule: Schedule = self.recipe.trainer.lr_factor
        for method in self.recipe.using("schedule").values():
            self.schedule = method.schedule(self.schedule, self.network.setup)
        self.trained = [key for key, value in self.tensors.items() if value.requires_grad]
        self.tensors |= {
            f"slot/{slot}/{key}": torch.zeros_like(self.tensors[key])
            for key in self.trained
            for slot in self.recipe.trainer.slots
        }

    @property
    def epoch(self) -> int:
        """The number of finished epochs."""
        return len(self.progress.history)

    def twin(self) -> "Member":
        """A stand-in that takes the same steps in a stack, and whose results nobody reads."""
        twin = copy.copy(self)
        twin.progress = copy.copy(self.progress)
        return twin

    def shuffled(self) -> dict[str, np.ndarray]:
        """The coming epoch's rows in order, with what goes with them."""
        fit = self.fit
        order = stream(fit.seed, "order", self.epoch, *fit.member).permutation(len(fit.rows))
        columns = {"rows": fit.rows, "row_weights": fit.row_weights, "targets": fit.targets}
        return {name: values[order] for name, values in columns.items() if values is not None}

    def random(self, key: str, purpose: str | int) -> Random:
        """Each epoch has streams of its own, so a checkpoint needs no generator state."""
        generator = stream(self.fit.seed, key, purpose, *self.fit.member)
        return Random(generator, self.network.data.device)

    def followed(self) -> dict[str, tuple[np.ndarray, np.ndarray | None]]:
        """The rows that are measured after every epoch, with any targets of the fit's own."""
        val = self.network.data.dataset.val
        parts = {} if self.task.is_trial else {"train": (self.fit.rows, self.fit.targets)}
        return parts | ({"val": (val, self.fit.val_targets)} if len(val) else {})

    def summaries(self, weights: Sequence[Tensors], part: str) -> list[Figures]:
        """For itself and the neighbours that follow the same rows."""
        if self._final and self.epoch + 1 == self.fit.epochs:
            return [self._final.summary(self.network, weights[0], part)]
        return summaries(self.network, weights, *self.followed()[part])

    def conclude_epoch(self, figures: Figures, evaluated: Tensors) -> None:
        self.progress.history.append(figures)
        if not all(map(math.isfinite, figures.values())):
            self.progress.status = "diverged"
            return
        wish = Epoch.GO_ON
        for key, method in self.recipe.using("after_epoch").items():
            wish |= method.after_epoch(figures, replace(self._run(key), evaluated=evaluated))
        if Epoch.KEEP in wish:
            self._kept = {
                k: v.clone() for k, v in self.tensors.items() if not k.startswith("slot/")
            }
        stopped = Epoch.STOP in wish or (self.fit.stop is not None and self.fit.stop(figures))
        if stopped or self.epoch == self.fit.epochs:
            self.progress.status = "ok"

    @torch.no_grad()
    def result(self) -> Fitted:
        figures: Figures = {}
        members: list[Tensors] = []
        if self.progress.status == "ok":
            copy_into(self.tensors, self._kept)
            members = [self.evaluated()]
            for key, method in self.recipe.methods.items():
                members = method.finalize(members, self._run(key))
                figures |= method.metrics(self._run(key))
        members = [self.with_buffers(parameters) for parameters in members]
        return Fitted(
            ensemble=Ensemble(
                [{name: value.clone() for name, value in member.items()} for member in members],
                [1 / len(members) for _ in members],
            ),
            status="ok" if members else "diverged",
            history=self.progress.history,
            epochs=self.epoch,
            rows_seen=self.progress.rows_seen,
            seconds=self.progress.seconds,
            figures=figures,
        )

    def save(self) -> dict[str, np.ndarray]:
        everything = self.tensors | prefixed("kept/", self._kept)
        return {key: value.detach().cpu().numpy() for key, value in everything.items()}

    def restore(self, progress: Progress, arrays: dict[str, np.ndarray]) -> None:
        device = self.network.data.device
        saved = {key: torch.tensor(array, device=device) for key, array in arrays.items()}
        self._kept = section(saved, "kept/")
        copy_into(self.tensors, {key: saved[key] for key in self.tensors})
        self.progress = progress

    def evaluated(self) -> Tensors:
        parameters = section(self.tensors, "parameter/")
        for key, method in reversed(self.recipe.using("evaluated").items()):
            parameters = method.evaluated(parameters, self._run(key))
        return parameters

    def with_buffers(self, parameters: Tensors) -> Tensors:
        weights = parameters | section(self.tensors, "buffer/")
        if all(value is self.tensors[f"parameter/{name}"] for name, value in parameters.items()):
            return weights
        order = stream(self.fit.seed, "statistics", *self.fit.member).permutation(self.fit.rows)
        return evaluate.with_fresh_statistics(self.network, weights, order)

    def _run(self, key: str) -> Run:
        return Run(
            self.network.setup,
            section(self.tensors, "parameter/"),
            section(self.tensors, f"state/{key}/"),
        )


@torch.no_grad()
def finish_epoch(members: Sequence[Member]) -> None:
    """Measure a cohort's members, and let their methods see the figures."""
    evaluated = [member.evaluated() for member in members]
    weights = list(map(Member.with_buffers, members, evaluated))
    figures: list[Figures] = [{"epoch": member.epoch + 1} for member in members]
    on_same_rows = defaultdict(list)
    for index, member in enumerate(members):
        for part, (rows, targets) in member.followed().items():
            on_same_rows[part, id(rows), id(targets)].append(index)
    for (part, _, _), indices in on_same_rows.items():
        first = members[indices[0]]
        found = first.summaries([weights[index] for index in indices], part)
        for index, summary in zip(indices, found, strict=True):
            figures[index] |= {f"{part}_{name}": value for name, value in summary.items()}
    for member, measured, parameters in zip(members, figures, evaluated, strict=True):
        member.conclude_epoch(measured, parameters)
