"""The data loss: cross-entropy, squared error of the standardised target, or the user's."""

import warnings
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from ablate.engine.call import Call
from ablate.engine.outputs import Ending
from ablate.errors import InputError, NotApplicable, describe
from ablate.protocol import Batch, DataInfo

_PROBED_ROWS = 16
_FLOATS_IN_A_VECTOR = 16 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 8


@dataclass(frozen=True)
class Loss:
    """The `loss` option."""

    class_weight: Literal["balanced"] | None = None
    custom: Call | None = None


class Criterion:
    """A `Loss`, set up for one dataset and device."""

    def __init__(
        self, loss: Loss, data: DataInfo, device: torch.device, ending: Ending | None = None
    ) -> None:
        self._is_regression = data.task == "regression"
        self._custom = None
        if loss.custom is not None:
            self._custom = _Custom(loss.custom, ending or Ending(), data, device)
        self._class_weights = None
        if loss.class_weight is not None:
            if self._is_regression:
                raise InputError("loss.class_weight needs classes. Remove it for regression.")
            counts = torch.tensor(data.class_counts, device=device).clamp(min=1)
            self._class_weights = data.train_rows / (len(counts) * counts)

    def mean(self, outputs: Tensor, batch: Batch) -> Tensor:
        is_plain = batch.row_weights is None and self._class_weights is None
        if self._custom is not None:
            if is_plain and not self._is_soft(batch.targets):
                return self._custom.mean(outputs, batch.targets)
            if not self._custom.is_mean_of_rows:
                raise NotApplicable(
                    "Blended targets and weighted rows or classes need a loss that is the mean "
                    "of its rows' losses. This one sums them, weights them or looks at the whole "
                    "batch.\nUse reduction=mean, and loss.class_weight=balanced for class weights."
                )
        losses = self.per_row(outputs, batch.targets)
        return (losses if batch.row_weights is None else losses * batch.row_weights).mean()

    def per_row(self, outputs: Tensor, targets: Tensor) -> Tensor:
        weights, is_soft = self._class_weights, self._is_soft(targets)
        if self._custom is not None and not is_soft:
            losses = self._custom.per_row(outputs, targets)
            return losses if weights is None else losses * weights[targets]
        if self._is_regression:
            return (outputs - targets).square().squeeze(1)
        # Blended targets weight the loss of each class, so a user's loss never has to take them.
        by_class = self._custom.by_class(outputs) if self._custom else -_log_softmax(outputs)
        if weights is not None:
            by_class = by_class * weights
        if is_soft:
            return (by_class * targets).sum(1)
        return by_class.gather(1, targets.unsqueeze(1)).squeeze(1)

    def _is_soft(self, targets: Tensor) -> bool:
        return targets.is_floating_point() and not self._is_regression


def _log_softmax(logits: Tensor) -> Tensor:
    # Classes that do not fill a CPU's vector register are several times quicker across rows.
    is_narrow = logits.is_cpu and logits.shape[1] < _FLOATS_IN_A_VECTOR
    return logits.T.log_softmax(0).T if is_narrow else logits.log_softmax(1)


class _Custom:
    """The user's loss, which sees the model's outputs as the model gave them."""

    def __init__(self, call: Call, ending: Ending, data: DataInfo, device: torch.device) -> None:
        self._ending = ending
        outputs = torch.zeros(2, data.outputs, device=device)
        targets = outputs[:, 0].long() if data.classes else outputs
        try:
            self._function = call.as_function(device)
            has_gradient = self.mean(outputs.clone().requires_grad_(), targets).requires_grad
        except Exception as error:
            given = [f"{t.dtype} {list(t.shape)}" for t in ending.as_returned(outputs, targets)]
            raise InputError(
                f"The loss fails on outputs of {given[0]} and targets of {given[1]}: "
                f"{describe(error)}\nIt must take those two and return a tensor."
            ) from error
        if not has_gradient:
            raise InputError("The loss has no gradient. Compute it from the outputs, with torch.")
        if isinstance(self._function, nn.Module) and any(
            parameter.requires_grad for parameter in self._function.parameters()
        ):
            raise InputError("The loss has parameters, which would not be trained. Freeze them.")
        try:
            with warnings.catch_warnings(action="error"):  # vmap warns where it would only loop
                torch.vmap(self.mean)(outputs[:, None], targets[:, None])
            self._vectorises = True
        except Exception:
            self._vectorises = False
        self.is_mean_of_rows = self._is_mean_of_rows(data, device)

    def _is_mean_of_rows(self, data: DataInfo, device: torch.device) -> bool:
        """Called on one row, a loss forgets its class weights, and a sum loses its scale."""
        steps = torch.arange(_PROBED_ROWS * data.outputs, device=device)
        outputs = steps.view(_PROBED_ROWS, data.outputs).sin()
        targets = steps[:_PROBED_ROWS] % len(data.classes) if data.classes else outputs.flip(0)
        try:
            whole, rows = self.mean(outputs, targets), self.per_row(outputs, targets)
        except Exception:
            return False
        return torch.allclose(whole, rows.mean(), rtol=1e-5, atol=1e-6, equal_nan=True)

    def mean(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return self._function(*self._ending.as_returned(outputs, targets)).mean()

    def per_row(self, outputs: Tensor, targets: Tensor) -> Tensor:
        rows = outputs[:, None], targets[:, None]
        if self._vectorises:
            return torch.vmap(self.mean)(*rows)
        return torch.stack([self.mean(*row) for row in zip(*rows, strict=True)])

    def by_class(self, outputs: Tensor) -> Tensor:
        """Each row's loss if it belonged to each class: [rows, classes]."""
        rows, classes = outputs.shape
        targets = torch.arange(classes, device=outputs.device).repeat(rows)
        return self.per_row(outputs.repeat_interleave(classes, 0), targets).view(rows, classes)
