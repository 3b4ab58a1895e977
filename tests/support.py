"""Short ways to make data, recipes and studies, all in the test's own process."""

import dataclasses
import functools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

from ablate.analysis.export import write_tables
from ablate.analysis.study import Study
from ablate.cli.catalogue import options
from ablate.cli.launch import Command, train, with_plan
from ablate.data.dataset import DataInfo, Dataset
from ablate.data.prepare import prepare
from ablate.engine import loop
from ablate.engine.device import training_settings
from ablate.engine.member import Task
from ablate.engine.resident import Resident
from ablate.engine.traces import CpuTraces
from ablate.protocol import Fit
from ablate.study.build.data import build_data
from ablate.study.build.recipe import build_recipe
from ablate.study.config import resolved
from ablate.study.listener import Listener
from ablate.testing.rig import Rig

ROOT = Path(__file__).parents[1]
CPU = torch.device("cpu")
RUNNABLE = [option.override for option in options() if "???" not in option.node.values()]


class Transcript(Listener):
    def __init__(self):
        self.text = ""

    def say(self, text):
        self.text += text + "\n"


class CountedTraces(CpuTraces):
    replays = 0

    def record(self, action):
        graph = super().record(action)

        def again():
            self.replays += 1
            graph()

        return again


class Tracer(CountedTraces):
    """Records whenever a GPU would."""

    max_graphs = 2

    def repays(self, runs, steps, rounds):
        return True


def plan(*overrides, multirun=True, **command):
    return with_plan(Command(overrides, multirun, **command), lambda launch: launch.plan)


def study(*overrides, multirun=True, listener=None, **command):
    """Run a study in the current folder, which conftest.py makes a temporary one."""
    command = Command(["workers=1", *overrides], multirun, **command)
    finished = Study(with_plan(command, lambda launch: train(launch, listener or Listener())))
    write_tables(finished)
    return finished


def shell(*arguments, module="ablate", extra_environment=None, **settings):
    """Run the real command in a process of its own."""
    return subprocess.run(
        [sys.executable, "-m", module, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(ROOT)} | (extra_environment or {}),
        capture_output=True,
        encoding="utf-8",
        **settings,
    )


@functools.cache
def config(*overrides):
    return resolved(plan(*overrides, multirun=False).arms[0].config)


def recipe(*overrides, **changes):
    return dataclasses.replace(build_recipe(config(*overrides)), **changes)


def rig_that_replays(override):
    """A step is recorded only when it comes for the third time, and boosting's fits are short."""
    longer = ["regularizer.boosting.epoch_share=1"] if override == "regularizer=boosting" else []
    return Rig.on_first_problem(recipe(override, *longer).methods)


@functools.cache
def dataset(*overrides):
    return prepare(*build_data(config(*overrides)))


def table(inputs, targets, val=0, test=0, kind="table"):
    """Arrays as they are, unscaled: the last rows are for validation, then for testing."""
    inputs, targets = np.asarray(inputs, dtype=np.float32), np.asarray(targets)
    train, val, test = np.split(
        np.arange(len(targets)), [len(targets) - val - test, len(targets) - test]
    )
    counts = tuple(np.bincount(targets[train]).tolist()) if targets.dtype.kind == "i" else ()
    info = DataInfo(
        kind=kind,
        task="classification" if counts else "regression",
        input_shape=inputs.shape[1:],
        train_rows=len(train),
        val_rows=len(val),
        test_rows=len(test),
        classes=tuple(map(str, range(len(counts)))),
        class_counts=counts,
    )
    return Dataset(info, inputs, targets, train, val, test)


def fit(recipes, data, seeds=(0,), observer=None):
    """Train each recipe with each seed; stacked recipes of one structure train together."""
    recipes = recipes if isinstance(recipes, list) else [recipes]
    tasks = [
        Task(f"{index}-{seed}", one, Fit(seed, data.train, one.trainer.epochs_for(len(data.train))))
        for index, one in enumerate(recipes)
        for seed in seeds
    ]
    with training_settings(CPU, threads=1):
        return loop.train(tasks, Resident(data, CPU), observer or loop.Observer())


def weights(fitted):
    (member,) = fitted.ensemble.members
    return member
