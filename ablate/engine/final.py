"""The pass over the data that a run's last epoch and its final figures share."""

import torch

from ablate.engine import evaluate
from ablate.engine.network import Network
from ablate.metrics import METRICS, Predictions, main_metric
from ablate.protocol import Ensemble, Tensors
from ablate.protocol.fit import Figures


class FinalPass:
    """Most runs end with their last epoch's weights, whose predictions are then made only once."""

    def __init__(self) -> None:
        self.network: Network | None = None  # the one that trained, where it trained alone
        self._kept: dict[str, tuple[Tensors, Predictions]] = {}

    def summary(self, network: Network, weights: Tensors, part: str) -> Figures:
        """The last epoch's figures for a part of the data."""
        copies = {name: value.clone() for name, value in weights.items()}
        found = self.predictions(network, Ensemble([weights]), part)
        self._kept[part] = copies, found
        names = ("loss", main_metric(network.data.info.task))
        return {name: METRICS[name].score(found).value for name in names}

    def predictions(self, network: Network, ensemble: Ensemble, part: str) -> Predictions:
        if part in self._kept:
            weights, found = self._kept.pop(part)
            if _is_just(ensemble, weights):
                return found
        # A model may draw while it predicts, and must draw alike whichever of the two asks.
        network.seed_torch("predictions", part)
        return evaluate.predictions(network, ensemble, getattr(network.data.dataset, part))


def _is_just(ensemble: Ensemble, weights: Tensors) -> bool:
    first = ensemble.members[0]
    return (
        list(ensemble.coefficients) == [1.0]
        and first.keys() == weights.keys()
        and all(torch.equal(first[name], value) for name, value in weights.items())
    )
