"""Time a training step with each method against a plain step.

    python scripts/benchmark_methods.py [--models mlp deep_mlp cnn] [--only crop l1] [--rounds 9]

Figures are CPU time on one thread, under the settings with which runs train. Plain steps
and the method's take turns, and each ratio is the median over the rounds. `mlp` gets 8x8 images,
in a stack of five seeds if the method stacks; the others get 28x28 images. The floor is the
arithmetic that a method cannot avoid: a plain step for each of its forward and backward passes,
and for `nuclear` a bare SVD of each weight matrix too.
"""

import argparse
import dataclasses
import time
from collections.abc import Iterator

import numpy as np
import torch
from tabulate import tabulate

from ablate.cli.catalogue import options
from ablate.data.dataset import DataInfo, Dataset
from ablate.engine.cohort import Cohort
from ablate.engine.device import training_settings
from ablate.engine.member import Member
from ablate.engine.rehearsal import rehearse
from ablate.engine.replay import RECORDERS
from ablate.engine.resident import Resident
from ablate.engine.run import RunSpec
from ablate.errors import InputError
from ablate.testing.rig import CPU, recipe_of

# The side of the images, and the steps in a round.
MODELS = {"mlp": (8, 40), "deep_mlp": (28, 25), "cnn": (28, 4)}
SEEDS = 5
BATCH_SIZE = 64
# Settings whose steps do other work than the defaults', or that need no other model.
VARIANTS = {
    "adversarial": "attack=pgd",
    "constraint": "norm=l1",
    "l0": "per=weight",
    "projection": "norm=l1",
    "tying": "reference=initial",
    "weight_noise": "kind=update",
}
HEADERS = ["plain ms", "ms", "ratio", "passes", "floor ms", "ratio to floor"]


def random_images(side: int, steps: int) -> Resident:
    rows, random = steps * BATCH_SIZE, np.random.default_rng(0)
    targets = np.arange(rows + 20) % 10
    inputs = random.integers(0, 256, (len(targets), 1, side, side), np.uint8)
    info = DataInfo(
        kind="image",
        task="classification",
        input_shape=inputs.shape[1:],
        train_rows=rows,
        val_rows=10,
        test_rows=10,
        classes=tuple("0123456789"),
        class_counts=tuple(np.bincount(targets[:rows]).tolist()),
    )
    parts = np.split(np.arange(len(targets)), [rows, rows + 10])
    mean, sd = (np.full((1, 1, 1), value, np.float32) for value in (0.5, 0.3))
    return Resident(Dataset(info, inputs, targets, *parts, mean, sd), CPU)


@dataclasses.dataclass
class Timed:
    cohort: Cohort

    @classmethod
    def of(cls, data: Resident, *overrides: str) -> "Timed":
        recipe = recipe_of(*overrides, f"trainer.batch_size={BATCH_SIZE}", "trainer.lr=0.01")
        recipe = rehearse(recipe, data, map(type, recipe.methods.values())).recipe
        runs = [RunSpec(str(seed), recipe, seed) for seed in range(SEEDS if recipe.stacked else 1)]
        timed = cls(Cohort([Member(run.task(data), data) for run in runs]))
        timed.cohort.train_epoch()  # warms up, and counts the passes
        return timed

    def passes(self) -> float:
        member = self.cohort.members[0]
        return member.progress.rows_seen / len(member.fit.rows)

    def milliseconds(self) -> float:
        """For one step of one run."""
        began = time.process_time()
        self.cohort.train_epoch()
        steps = self.cohort.network.setup.steps_per_epoch * len(self.cohort.members)
        return 1000 * (time.process_time() - began) / steps

    def svd_milliseconds(self) -> float:
        """For decomposing the weight matrices of one run."""
        weights, names = self.cohort.members[0].tensors, self.cohort.network.setup.weight_names()
        matrices = [weights[f"parameter/{name}"].detach().flatten(1) for name in names]
        began = time.process_time()
        for matrix in matrices:
            torch.linalg.svd(matrix, full_matrices=False)
        return 1000 * (time.process_time() - began)


def measure(model: str, overrides: list[str], rounds: int) -> list[float]:
    """The figures under `HEADERS`."""
    data, figures = random_images(*MODELS[model]), []
    with training_settings(CPU, threads=1):
        method = Timed.of(data, f"model={model}", *overrides)
        # A plain run as old as the other, since a step's time can depend on the weights.
        plain, passes = Timed.of(data, f"model={model}"), method.passes()
        for _ in range(rounds):
            base, own = plain.milliseconds(), method.milliseconds()
            svds = plain.svd_milliseconds() if "regularizer=nuclear" in overrides else 0
            floor = passes * base + svds
            figures.append([base, own, own / base, passes, floor, own / floor])
    return np.median(figures, axis=0).tolist()


def cases(only: list[str] | None) -> Iterator[tuple[str, list[str]]]:
    """A label and the overrides for each method, and for each of `VARIANTS`."""
    for option in options():
        if not only or {option.name, option.group} & set(only):
            yield option.name, [option.override]
            if variant := VARIANTS.get(option.name):
                setting = f"{option.group}.{option.name}.{variant}"
                yield f"{option.name} {variant}", [option.override, setting]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--only", nargs="+", help="names of methods or of groups")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    del RECORDERS["cpu"]  # or only the later rows would be replayed
    for model in arguments.models:
        rows = []
        for label, overrides in cases(arguments.only):
            try:
                rows.append([label, *measure(model, overrides, arguments.rounds)])
            except InputError as error:
                print(f"Skipped on {model}: {error}")
        rows.sort(key=lambda row: row[-1], reverse=True)
        print(tabulate(rows, [model, *HEADERS], "github", floatfmt=".2f"), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
