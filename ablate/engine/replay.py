"""Recording a step once and replaying it, which spares the device its wait for Python."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

import torch
from torch import Tensor, nn

from ablate.engine.device import own_generators
from ablate.engine.network import Network
from ablate.engine.step import copy_into
from ablate.engine.traces import Action, CpuTraces
from ablate.generators import other_generators
from ablate.protocol import Tensors

# Of the change that a step makes. Kernels that add in no fixed order differ by far less.
_TOLERANCE = 0.01


class Recorder(Protocol):
    max_graphs: int  # one for each shape of inputs

    def repays(self, runs: Sequence[Network], steps: int, rounds: float) -> bool:
        """Whether to record for a cohort with `steps` ahead, the first of about `rounds`."""

    def waits(self, action: Action) -> bool:
        """Do it, and tell whether it waited for the device."""

    def record(self, action: Action) -> Action: ...

    def agrees(self, replayed: Tensor, stepped: Tensor, before: Tensor) -> bool:
        """Whether a graph changed a tensor as the step did."""


class CudaGraphs:
    max_graphs = 2  # full batches and an epoch's last one; each holds the memory of a whole step

    def repays(self, runs: Sequence[Network], steps: int, rounds: float) -> bool:
        return True

    def waits(self, action: Action) -> bool:
        mode = torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(record=True) as heard:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                action()
            finally:
                torch.cuda.set_sync_debug_mode(mode)
        return any("called a synchronizing" in str(warning.message) for warning in heard)

    def record(self, action: Action) -> Action:
        graph = torch.cuda.CUDAGraph()
        stream = torch.cuda.current_stream()
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            action()
        return graph.replay

    def agrees(self, replayed: Tensor, stepped: Tensor, before: Tensor) -> bool:
        is_close = _distance(replayed, stepped) <= _TOLERANCE * _distance(before, stepped)
        return is_close and torch.equal(replayed.isfinite(), stepped.isfinite())


RECORDERS: dict[str, Recorder] = {"cuda": CudaGraphs(), "cpu": CpuTraces()}


def may_replay(network: Network) -> bool:
    # cuDNN moves a recurrent layer's weights, and a user's loss may keep count out of sight.
    is_recurrent = any(isinstance(module, nn.RNNBase) for module in network.model.modules())
    return not is_recurrent and network.recipe.loss.custom is None


class Replayer:
    """Takes steps that read their inputs and change `state` in place.

    For each shape of inputs, the first step warms the libraries up, the second shows whether
    Python has a part in it, and the third is taken both ways. Only a graph that agreed is used.
    """

    def __init__(self, state: Tensors, runs: Sequence[Network]) -> None:
        """The first run's model takes the steps for all."""
        self._state, self._runs = state, runs
        self._model, self._device = runs[0].model, runs[0].data.device
        self._candidate = RECORDERS.get(self._device.type) if may_replay(runs[0]) else None
        self._recorder: Recorder | None = None
        self._assumed: object = None  # what the graphs take to be constant
        self._warm: set[object] = set()
        self._slots: dict[object, Tensors] = {}  # from which a graph reads its inputs
        self._graphs: dict[object, Action] = {}

    def start_epoch(self, steps_ahead: int, rounds: float) -> None:
        if self._candidate and self._candidate.repays(self._runs, steps_ahead, rounds):
            self._recorder, self._candidate = self._candidate, None
        if self._recorder and self._graphs and self._assumed != self._constants():
            self._recorder = None

    def take(self, step: Callable[[Tensors], None], inputs: Tensors) -> bool:
        """Return whether a graph took the step, so that none of its Python ran."""
        recorder = self._recorder
        shapes = recorder and tuple((key, value.shape) for key, value in inputs.items())
        if shapes in self._graphs:
            copy_into(self._slots[shapes], inputs)
            self._graphs[shapes]()
            return True
        if recorder is None or shapes not in self._warm:
            if recorder and len(self._warm) < recorder.max_graphs:
                self._warm.add(shapes)
            step(inputs)
        elif shapes not in self._slots:
            self._slots[shapes], before = _copies(inputs), (self._constants(), _host_generators())
            if (
                recorder.waits(lambda: step(inputs))
                or before != (self._constants(), _host_generators())
                or any(value.device.type != self._device.type for value in inputs.values())
            ):
                self._recorder = None
        elif graph := self._checked_graph(recorder, step, self._slots[shapes], inputs):
            self._graphs[shapes], self._assumed = graph, self._constants()
        else:
            self._recorder = None
        return False

    def _checked_graph(
        self, recorder: Recorder, step: Callable[[Tensors], None], slots: Tensors, inputs: Tensors
    ) -> Action | None:
        """Take the step, and return a graph, recorded on other inputs, if it did the same."""
        before, replayed = _copies(self._state), None
        with suppress(Exception):  # a fault of the step itself comes again below
            with own_generators(self._device):
                replay = recorder.record(lambda: step(slots))
            copy_into(self._state, before)
            copy_into(slots, inputs)
            with own_generators(self._device):
                replay()
            replayed = _copies(self._state)
        copy_into(self._state, before)
        step(inputs)
        agrees = replayed is not None and all(
            recorder.agrees(replayed[key], value, before[key]) for key, value in self._state.items()
        )
        return replay if agrees else None

    def _constants(self) -> object:
        """What a graph freezes: the modules' plain numbers, and where each tensor lies."""
        numbers = [
            [value for value in vars(module).values() if isinstance(value, int | float)]
            for module in self._model.modules()
        ]
        tensors = [
            value.data_ptr()
            for module in self._model.modules()
            for value in (*vars(module).values(), *module.buffers(recurse=False))
            if isinstance(value, Tensor)
        ]
        return numbers, tensors, [value.data_ptr() for value in self._state.values()]


def _host_generators() -> object:
    return torch.get_rng_state().numpy().tobytes(), other_generators()


def _copies(tensors: Tensors) -> Tensors:
    return {key: value.detach().clone() for key, value in tensors.items()}


def _distance(one: Tensor, other: Tensor) -> float:
    # A method's state may hold an infinity, which stays where it is.
    return float((one.detach().float() - other.detach().float()).nan_to_num().norm())
