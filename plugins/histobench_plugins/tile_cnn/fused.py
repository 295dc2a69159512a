"""Batch normalisation as one TensorFlow kernel. Keras's own takes a dozen passes over the features to train."""

from typing import Any

import keras


class FusedNormalization(keras.layers.BatchNormalization):
    """For (n, height, width, channels) features. Its weights are those of the layer that it stands in for."""

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        if not training or keras.backend.backend() != "tensorflow":
            return super().call(inputs, training)
        import tensorflow as tf

        outputs, *moments = tf.compat.v1.nn.fused_batch_norm(inputs, self.gamma, self.beta, epsilon=self.epsilon)
        for moving, moment in zip((self.moving_mean, self.moving_variance), moments, strict=True):
            moving.assign(self.momentum * moving + (1 - self.momentum) * moment)
        return outputs
