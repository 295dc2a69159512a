"""The logistic filter and the classifier, as plain arrays. Applying them needs no framework."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy


@dataclass(frozen=True)
class Classifiers:
    """`mean` and `scale` standardise the features. `layers` holds each dense layer's kernel and bias in turn.

    Without layers, the filter's own probability is the score. `filter_weights` ends with its intercept.
    """

    mean: np.ndarray
    scale: np.ndarray
    filter_weights: np.ndarray
    filter_cut: np.ndarray
    layers: tuple[np.ndarray, ...] = ()

    def standardised(self, features: np.ndarray) -> np.ndarray:
        return (features - self.mean) / self.scale

    def keeps(self, features: np.ndarray) -> np.ndarray:
        return self.odds(features) >= self.filter_cut

    def odds(self, features: np.ndarray) -> np.ndarray:
        """The filter's log odds."""
        *weights, intercept = self.filter_weights
        return self.standardised(features)[:, : len(weights)] @ weights + intercept

    def scores(self, features: np.ndarray) -> np.ndarray:
        """(candidates, classes): the probability of each class of positives; 0 where the filter drops a candidate."""
        if not self.layers:
            return (np.exp(-np.logaddexp(0, -self.odds(features))) * self.keeps(features))[:, None]
        values = self.standardised(features)
        *hidden, last = zip(self.layers[::2], self.layers[1::2], strict=True)
        for kernel, bias in hidden:
            values = np.maximum(values @ kernel + bias, 0)
        logits = values @ last[0] + last[1]
        probabilities = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
        return probabilities[:, 1:] * self.keeps(features)[:, None]

    def save(self, path: Path) -> None:
        arrays = {name: value for name, value in vars(self).items() if name != "layers"}
        safetensors.numpy.save_file(arrays | {f"layer{index}": each for index, each in enumerate(self.layers)}, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays = safetensors.numpy.load_file(path)
        layers = tuple(arrays.pop(f"layer{index}") for index in range(sum(name.startswith("layer") for name in arrays)))
        return cls(**arrays, layers=layers)
