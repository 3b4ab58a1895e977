import os
import sys

import pytest
import torch
from hypothesis import settings

from ablate.engine import replay  # sets MKL up, too, before any test multiplies matrices
from ablate.engine.traces import CpuTraces

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")

# Tests run one to a core, where a second thread only waits.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(autouse=True)
def in_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def without_ray(monkeypatch):
    """Starting Ray reaches out to the network, and even a dry run starts it."""
    monkeypatch.setitem(sys.modules, "ray", None)


@pytest.fixture(autouse=True)
def no_earlier_steps(monkeypatch):
    """Or the order of the tests would decide which of them are replayed."""
    monkeypatch.setitem(replay.RECORDERS, "cpu", CpuTraces())
