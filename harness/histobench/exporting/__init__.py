"""A trained model as one ONNX file, with a card that describes it."""
