"""Replaying a step on a CPU as a list of kernels, without the modules, vmap or autograd."""

import gc
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.fx.experimental.proxy_tensor import make_fx

from ablate.engine.building import is_built_in
from ablate.engine.call import Call
from ablate.engine.network import Network
from ablate.engine.recipe import Recipe

Action = Callable[[], object]
Values = dict[fx.Node, Any]  # what each operation gave in one step

# Costs in replayed steps of a stack, with a margin. A process's first trace imports much of torch.
_STEPS_FOR_A_TRACE = 300
_STEPS_FOR_THE_IMPORT = 2000
_GAIN_UNSTACKED = 1 / 3
# Beyond these a step is all arithmetic, and recording holds all of its values at once.
_MAX_ROWS = 512
_MAX_PRODUCTS = 2**26  # runs x parameters x rows


class CpuTraces:
    max_graphs = 1  # an epoch's short last batch would not repay its trace

    def __init__(self) -> None:
        self._has_traced = False

    def repays(self, runs: Sequence[Network], steps: int, rounds: float) -> bool:
        first, rows = runs[0], runs[0].setup.batch_size
        gain = steps * (1 if first.recipe.stacked else _GAIN_UNSTACKED)
        return (
            gain >= _STEPS_FOR_A_TRACE
            and (self._has_traced or gain * rounds >= _STEPS_FOR_THE_IMPORT)
            and rows <= _MAX_ROWS
            and len(runs) * sum(map(torch.numel, first.model.parameters())) * rows <= _MAX_PRODUCTS
            and all(parameter.ndim <= 2 for parameter in first.model.parameters())  # dense layers
            and all(_traces_faithfully(run.recipe) for run in runs)
        )

    def waits(self, action: Action) -> bool:
        action()
        return False  # `make_fx` itself refuses a step that reads a value that it computed

    def record(self, action: Action) -> Action:
        if self._has_traced:
            gc.collect()  # the last trace's cycles still hold its cohort's tensors
        self._has_traced = True
        traced = make_fx(lambda: action())()
        values = _values(traced)
        if any(_changes_layout(node, values) for node in traced.graph.nodes):
            raise RuntimeError("The step's tensors may change shape.")
        _fold_views(traced, values)
        return torch.inference_mode()(traced.forward)

    def agrees(self, replayed: Tensor, stepped: Tensor, before: Tensor) -> bool:
        # Whether a run is replayed depends on the rest of its study, so no bit may show it.
        return torch.allclose(replayed, stepped, rtol=0, atol=0, equal_nan=True)


def _traces_faithfully(recipe: Recipe) -> bool:
    """Only our own code is known to keep nothing in Python, which a trace would freeze."""
    return (
        is_built_in(recipe.model)
        and all(
            type(part).__module__.startswith("ablate.")
            and not any(isinstance(value, Call) for value in vars(part).values())
            for part in (recipe.trainer, *recipe.methods.values())
        )
        # Tracing turns autocast's cache off, and a shared weight's gradient then rounds otherwise.
        and recipe.trainer.precision == "fp32"
    )


@torch.no_grad()
def _values(traced: fx.GraphModule) -> Values:
    interpreter = fx.Interpreter(traced)
    # Its own `run` makes a progress bar, whose semaphore a worker would leave behind.
    for node in traced.graph.nodes:
        interpreter.env[node] = interpreter.run_node(node)
    return interpreter.env


def _changes_layout(node: fx.Node, values: Values) -> bool:
    """Whether a layout that was seen once need not hold at the next step."""
    if node.target is torch.ops.aten.index.Tensor:  # only with a mask
        return any(values[given].dtype == torch.bool for given in node.all_input_nodes)
    tags = getattr(node.target, "tags", ())
    return torch.Tag.dynamic_output_shape in tags or torch.Tag.inplace_view in tags


def _fold_views(traced: fx.GraphModule, values: Values) -> None:
    """Half of a step's operations only make views. Make each in one call, or once for all steps."""
    graph = traced.graph
    owners: dict[tuple[int, torch.dtype], fx.Node] = {}
    for node in list(graph.nodes):
        view = values[node]
        if not isinstance(view, Tensor) or not view.numel():
            continue
        owner = owners.setdefault((view.untyped_storage().data_ptr(), view.dtype), node)
        if owner is node or node.op == "get_attr":
            continue
        with graph.inserting_after(node):
            if owner.op == "get_attr":
                traced.register_buffer(name := f"view_of_{node.name}", view.detach())
                folded = graph.get_attr(name)
            elif _layout(view) == _layout(values[owner]):
                folded = owner
            else:
                folded = graph.call_method("as_strided", (owner, *_layout(view)))
        node.replace_all_uses_with(folded)
    graph.eliminate_dead_code()
    traced.recompile()


def _layout(tensor: Tensor) -> tuple[tuple[int, ...], tuple[int, ...], int]:
    return tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset())
