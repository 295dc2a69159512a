"""The ONNX file: the method's own graph, with all else in its metadata."""

import json

import onnx

from histobench.api import EXPORT_KEY, Design
from histobench.api.export import EXPORT_FORMAT
from histobench.inference.loading import Loaded


def exported(loaded: Loaded) -> tuple[bytes, Design]:
    method, classes = loaded.method, loaded.setup.classes
    graph, design = method.export()
    design.task = loaded.setup.task
    design.target = classes.target
    design.threshold = method.threshold
    if method.class_weights:
        design.class_weights = dict(zip(classes.names, method.class_weights, strict=True))
    values = {EXPORT_KEY: EXPORT_FORMAT} | design.model_dump()
    onnx.helper.set_model_props(graph, {key: json.dumps(value) for key, value in values.items()})
    return graph.SerializeToString(), design
