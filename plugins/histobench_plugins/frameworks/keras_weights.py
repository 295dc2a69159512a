"""A Keras model's weights as plain arrays. Keras's own files describe code, so a run is never loaded from one."""

from pathlib import Path

import keras
import safetensors.numpy


def save_weights(model: keras.Model, path: Path) -> None:
    safetensors.numpy.save_file({str(index): weight for index, weight in enumerate(model.get_weights())}, path)


def load_weights(model: keras.Model, path: Path) -> keras.Model:
    weights = safetensors.numpy.load_file(path)
    model.set_weights([weights[str(index)] for index in range(len(weights))])
    return model
