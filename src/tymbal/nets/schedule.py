"""How a network is trained, as plain data."""

from typing import Literal, NamedTuple


class Schedule(NamedTuple):
    epochs: int
    batch: int  # examples in a batch
    optimiser: Literal["sgd", "adam"]
    rate: float  # the learning rate
    weight_decay: float = 0
    output_boost: float = 1  # factor on the rate of the last layer
    anneal: bool = False  # warm up, then let the rate fall along a cosine
    loss: Literal["cross_entropy", "focal"] = "cross_entropy"  # of a network that has no loss of its own
    mixup: float = 0  # both shape parameters of the beta distribution; 0 is off
    patience: int = 20  # epochs without a lower validation loss after which training stops
