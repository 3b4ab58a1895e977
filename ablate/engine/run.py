"""Training runs to the end and measuring them."""

import dataclasses
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from ablate.engine import evaluate, loop
from ablate.engine.final import FinalPass
from ablate.engine.member import Task
from ablate.engine.network import Network
from ablate.engine.procedures import fit_run
from ablate.engine.recipe import Recipe
from ablate.engine.resident import Resident
from ablate.metrics import Predictions, main_metric
from ablate.protocol import Ensemble, Fit, Fitted
from ablate.protocol.fit import Figures
from ablate.store.result import Record, Result


@dataclass(frozen=True)
class Bar:
    """A trial stops as soon as a figure is worse than the bar for that epoch."""

    figure: str
    higher_is_better: bool
    levels: tuple[float | None, ...]

    def __call__(self, figures: Figures) -> bool:
        index = int(figures["epoch"]) - 1
        level = self.levels[index] if index < len(self.levels) else None
        if level is None:
            return False
        return (
            figures[self.figure] < level if self.higher_is_better else figures[self.figure] > level
        )


@dataclass(frozen=True)
class RunSpec:
    id: str
    recipe: Recipe
    seed: int
    is_trial: bool = False  # sees no test data, and keeps neither weights nor predictions
    bar: Bar | None = None
    rounds: float = 1  # how many cohorts its worker can expect to train, this one included

    def task(self, data: Resident) -> Task:
        rows = data.dataset.train
        fit = Fit(self.seed, rows, self.recipe.trainer.epochs_for(len(rows)), stop=self.bar)
        return Task(self.id, self.recipe, fit, self.is_trial, FinalPass(), self.rounds)


def train_runs(runs: Sequence[RunSpec], data: Resident, observer: loop.Observer) -> list[Result]:
    """Train runs whose recipes have a common structure."""
    tasks = [run.task(data) for run in runs]
    network = Network(tasks[0].recipe, data, tasks[0].fit)
    if network.recipe.using("fit"):
        fitted = [fit_run(task, data, observer) for task in tasks]
    else:
        fitted = loop.train(tasks, data, observer)

    def own_network(task: Task) -> Network:
        """Unless it stacks, a model may hold more of its run than its weights show."""
        if task.final and task.final.network:
            return task.final.network
        if task.recipe.stacked or task is tasks[0]:
            return network
        return Network(task.recipe, data, task.fit)

    results: list[Result] = []
    # Figures from predictions can take longer than a GPU takes to train, and NumPy frees the GIL.
    with ThreadPoolExecutor(threads := torch.get_num_threads()) as pool:
        for start in range(0, len(runs), threads):
            some = list(zip(tasks, fitted, strict=True))[start : start + threads]
            found = [_predictions(task, one, own_network(task)) for task, one in some]
            figures = pool.map(partial(_figures, network), found)
            results += [
                _result(task, one, network, predicted, measured)
                for (task, one), predicted, measured in zip(some, found, figures, strict=True)
            ]
    return results


def _predictions(task: Task, fitted: Fitted, network: Network) -> dict[str, Predictions] | None:
    """By part of the data. A run that diverged has none."""
    if fitted.status != "ok":
        return None
    assert task.final is not None
    parts = {"val": fitted.validated}
    if not task.is_trial:
        parts = {"train": fitted.ensemble, **parts, "test": fitted.ensemble}
    found = {
        part: task.final.predictions(network, ensemble, part)
        for part, ensemble in parts.items()
        if len(getattr(network.data.dataset, part))
    }
    return found if all(np.isfinite(one.outputs).all() for one in found.values()) else None


def _figures(network: Network, found: dict[str, Predictions] | None) -> Figures:
    figures: Figures = {}
    for part, one in (found or {}).items():
        figures |= evaluate.figures(network, one, part)
    return figures


def _result(
    task: Task,
    fitted: Fitted,
    network: Network,
    found: dict[str, Predictions] | None,
    figures: Figures,
) -> Result:
    dataset, ensemble = network.data.dataset, fitted.ensemble
    cost = {
        "epochs": fitted.epochs,
        "passes": fitted.rows_seen / len(dataset.train),
        "seconds": fitted.seconds,
    }
    record = Record(id=task.name, status=fitted.status, figures=cost, history=fitted.history)
    if found is None:
        return Result(dataclasses.replace(record, status="diverged"))
    weight_names = network.setup.weight_names()
    figures |= _weight_figures(ensemble, network) | cost | fitted.figures
    if task.is_trial:
        return Result(dataclasses.replace(record, figures=figures))
    metric = main_metric(dataset.info.task)
    figures["gap"] = figures[f"train_{metric}"] - figures[f"test_{metric}"]
    record = dataclasses.replace(
        record,
        figures=figures,
        weight_names=weight_names,
        coefficients=list(ensemble.coefficients),
        vote=ensemble.vote,
    )
    arrays = {
        "test_rows": dataset.test,
        "test_outputs": found["test"].outputs,
        "test_targets": found["test"].targets,
        "test_losses": found["test"].losses,
    }
    if dataset.groups is not None:
        arrays["test_groups"] = dataset.groups[dataset.test]
    if (norms := _input_norms(ensemble, network)) is not None:
        arrays |= {"input_norms": norms, "input_columns": np.array(dataset.info.features)}
    members = [{name: t.cpu().numpy() for name, t in member.items()} for member in ensemble.members]
    return Result(record, arrays, members)


def _weight_figures(ensemble: Ensemble, network: Network) -> Figures:
    members = ensemble.members
    figures: Figures = {
        "parameters": len(members) * sum(map(torch.numel, network.model.parameters()))
    }
    if weights := [member[name] for member in members for name in network.setup.weight_names()]:
        size = sum(w.numel() for w in weights)
        figures["sparsity"] = 1 - sum(int(w.count_nonzero()) for w in weights) / size
        squares = sum(float(w.double().square().sum()) for w in weights)
        figures["weight_norm"] = math.sqrt(squares / len(members))
    return figures


def _input_norms(ensemble: Ensemble, network: Network) -> np.ndarray | None:
    """The norm of the weights that leave each of a table's inputs, if a linear layer reads them."""
    setup = network.setup
    if not setup.data.features or not setup.layer_inputs:
        return None
    name = f"{setup.layer_inputs[0].path}.weight".lstrip(".")
    first = ensemble.members[0].get(name)
    if first is None or first.shape[1:] != (len(setup.data.features),):
        return None
    squares = torch.stack(
        [member[name].cpu().double().square().sum(0) for member in ensemble.members]
    )
    return squares.mean(0).sqrt().numpy()
