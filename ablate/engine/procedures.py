"""Runs that are made of several fits: the methods' `fit` hooks, nested by stage."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ablate.data.dataset import Dataset
from ablate.engine import evaluate, loop
from ablate.engine.member import Task
from ablate.engine.network import Network
from ablate.engine.resident import Resident
from ablate.protocol import Ensemble, Fit, Fitted, Method
from ablate.protocol.fit import Figures


def fit_run(task: Task, data: Resident, observer: loop.Observer) -> Fitted:
    network = Network(task.recipe, data, task.fit)
    procedures = tuple(task.recipe.using("fit").values())
    return _Bench(task, network, observer, procedures, itertools.count()).train([task.fit])[0]


@dataclass(frozen=True)
class _Bench:
    task: Task
    network: Network
    observer: loop.Observer
    procedures: tuple[Method, ...]  # the last one wraps the others
    numbers: Iterator[int]  # a repeated run asks for its fits in the same order

    @property
    def data(self) -> Dataset:
        return self.network.data.dataset

    @property
    def is_trial(self) -> bool:
        return self.task.is_trial

    def train(self, fits: Sequence[Fit]) -> list[Fitted]:
        if self.procedures:
            *inner, outer = self.procedures
            bench = _Bench(self.task, self.network, self.observer, tuple(inner), self.numbers)
            return [outer.fit(fit, bench) for fit in fits]
        name, recipe = self.task.name, self.task.recipe
        # Frozen weights are a given, so they are not drawn anew for each member of an ensemble.
        frozen = {n: p for n, p in self.network.model.named_parameters() if not p.requires_grad}
        fits = [replace(fit, start=fit.start or dict(frozen)) for fit in fits]
        tasks = [
            replace(
                self.task,
                name=f"{name}-{next(self.numbers)}",
                recipe=recipe.without(fit.without),
                fit=fit,
                final=None,
            )
            for fit in fits
        ]
        return loop.train(tasks, self.network.data, self.observer)

    def predict(self, ensemble: Ensemble, rows: np.ndarray) -> np.ndarray:
        return evaluate.outputs_and_targets(self.network, ensemble, rows)[0].cpu().numpy()

    def figures(
        self, ensemble: Ensemble, rows: np.ndarray, prefix: str, heard: np.ndarray | None = None
    ) -> Figures:
        found = evaluate.predictions(self.network, ensemble, rows, heard=heard)
        return evaluate.figures(self.network, found, prefix)
