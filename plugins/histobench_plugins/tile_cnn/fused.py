"""Batch normalisation as one kernel of Keras's back end. Keras's own takes a dozen passes over the features."""

from typing import Any

import keras


class FusedNormalization(keras.layers.BatchNormalization):
    """For (n, height, width, channels) features. Its weights are those of the layer that it stands in for."""

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        if keras.backend.backend() == "torch":
            return self._in_torch(inputs, bool(training))
        return self._train_in_tensorflow(inputs) if training else super().call(inputs, training)

    def _in_torch(self, inputs: Any, training: bool) -> Any:
        from torch.nn.functional import batch_norm

        mean, variance, gamma, beta = (
            each.value for each in (self.moving_mean, self.moving_variance, self.gamma, self.beta)
        )
        outputs = batch_norm(
            inputs.permute(0, 3, 1, 2), mean, variance, gamma, beta, training, 1 - self.momentum, self.epsilon
        )
        return outputs.permute(0, 2, 3, 1)

    def _train_in_tensorflow(self, inputs: Any) -> Any:
        import tensorflow as tf

        outputs, *moments = tf.compat.v1.nn.fused_batch_norm(inputs, self.gamma, self.beta, epsilon=self.epsilon)
        for moving, moment in zip((self.moving_mean, self.moving_variance), moments, strict=True):
            moving.assign(self.momentum * moving + (1 - self.momentum) * moment)
        return outputs
