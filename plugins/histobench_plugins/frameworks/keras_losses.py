"""The segmenters' losses, and squared error, for a Keras classifier."""

from collections.abc import Callable, Mapping
from typing import Any

import keras
from keras import ops

from histobench_plugins.training.loss_sums import FOCAL_GAMMA, TVERSKY_MISS_WEIGHT


def weighted_sum(weights: Mapping[str, float]) -> Callable[[Any, Any], Any]:
    """Of (n, classes) true shares and probabilities. An example whose shares are all 0 counts nowhere."""

    def loss(truth: Any, scores: Any) -> Any:
        classes = range(scores.shape[1])
        labelled = ops.sum(truth, axis=1)
        count = ops.maximum(ops.sum(labelled), 1)
        counted = scores * labelled[:, None]
        terms = {
            "ce": lambda: ops.sum(keras.losses.categorical_crossentropy(truth, scores)) / count,
            "focal": lambda: -ops.sum(truth * (1 - scores) ** FOCAL_GAMMA * ops.log(scores + 1e-7)) / count,
            "mse": lambda: ops.sum((truth - counted) ** 2) / (2 * count),
            "dice": lambda: _tversky(truth, counted, 0.5),
            "tversky": lambda: _tversky(truth, counted, TVERSKY_MISS_WEIGHT),
            "lovasz": lambda: (
                sum(_lovasz(ops.round(truth[:, index]), counted[:, index]) for index in classes) / len(classes)
            ),
        }
        return sum(weight * terms[name]() for name, weight in weights.items())

    return loss


def _tversky(truth: Any, scores: Any, miss_weight: float) -> Any:
    expected = miss_weight * ops.sum(truth, axis=0) + (1 - miss_weight) * ops.sum(scores, axis=0)
    return 1 - ops.mean((ops.sum(truth * scores, axis=0) + 0.5) / (expected + 0.5))


def _lovasz(truth: Any, scores: Any) -> Any:
    errors = ops.abs(truth - scores)
    order = ops.argsort(-errors)
    truth, total = ops.take(truth, order), ops.sum(truth)
    jaccard = 1 - (total - ops.cumsum(truth)) / (total + ops.cumsum(1 - truth))
    return ops.sum(ops.take(errors, order) * ops.concatenate([jaccard[:1], jaccard[1:] - jaccard[:-1]]))
