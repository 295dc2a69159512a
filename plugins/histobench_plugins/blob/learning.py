"""Fitting the filter and the classifier to labelled candidates."""

import dataclasses
from typing import NamedTuple

import keras
import numpy as np
from sklearn.linear_model import LogisticRegression

from histobench.api import Context, UserError
from histobench_plugins.blob.classifiers import Classifiers
from histobench_plugins.blob.measurements import PAPER_FEATURES
from histobench_plugins.blob.options import Learning
from histobench_plugins.frameworks.keras_losses import weighted_sum
from histobench_plugins.training.loss_sums import KERAS_LOSSES, loss_weights

WIDTHS = (128, 64, 64, 32)
DROPOUT = 0.2


class Examples(NamedTuple):
    """A label is 0 for a negative, and else counts the classes of positives from 1."""

    features: np.ndarray
    labels: np.ndarray

    @property
    def positive(self) -> np.ndarray:
        return self.labels > 0


def build_classifier(features: int, classes: int = 1) -> keras.Model:
    """Five dense layers, with three dropouts between the first four."""
    layers = [keras.Input((features,)), keras.layers.Dense(WIDTHS[0], "relu")]
    for width in WIDTHS[1:]:
        layers += [keras.layers.Dropout(DROPOUT), keras.layers.Dense(width, "relu")]
    return keras.Sequential([*layers, keras.layers.Dense(1 + classes, "softmax")])


def learn(train: Examples, val: Examples, classes: int, options: Learning, context: Context) -> Classifiers:
    if len(np.unique(train.positive)) < 2:
        raise UserError(
            f"blob found {train.positive.sum()} candidates that are what it seeks and "
            f"{(~train.positive).sum()} that are not, and needs both. Check the pixel size, or raise budget.steps."
        )
    models = _fit_filter(train, options.filter_recall)
    if not options.epochs:
        return models

    def kept(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
        """Those that pass the filter, as the classifier takes them."""
        is_kept = models.keeps(examples.features)
        features = models.standardised(examples.features[is_kept]).astype(np.float32)
        return features, np.eye(1 + classes, dtype=np.float32)[examples.labels[is_kept]]

    on_train, on_val = kept(train), kept(val)
    keras.utils.set_random_seed(context.seed)
    classifier = build_classifier(train.features.shape[1], classes)
    loss = weighted_sum(loss_weights(options.loss, KERAS_LOSSES))
    classifier.compile(keras.optimizers.Adam(options.lr), loss, steps_per_execution=64)
    epochs = context.track(range(options.epochs), "training the classifier")
    classifier.fit(
        *on_train,
        validation_data=on_val if len(on_val[0]) else on_train,
        validation_batch_size=4096,
        batch_size=options.batch,
        epochs=options.epochs,
        verbose=0,
        callbacks=[
            keras.callbacks.EarlyStopping(patience=options.patience, restore_best_weights=True),
            keras.callbacks.LambdaCallback(on_epoch_end=lambda _, logs: context.report(next(epochs) + 1, **logs)),
        ],
    )
    return dataclasses.replace(models, layers=tuple(classifier.get_weights()))


def _fit_filter(train: Examples, recall: float) -> Classifiers:
    """A logistic regression on the paper's three features, cut where it keeps `recall` of the positives."""
    mean, scale = train.features.mean(axis=0), train.features.std(axis=0) + 1e-6
    paper = ((train.features - mean) / scale)[:, : len(PAPER_FEATURES)]
    fitted = LogisticRegression().fit(paper, train.positive)
    cut = np.quantile(fitted.decision_function(paper[train.positive]), 1 - recall) if recall < 1 else -np.inf
    return Classifiers(mean, scale, np.append(fitted.coef_, fitted.intercept_), np.array([cut]))
