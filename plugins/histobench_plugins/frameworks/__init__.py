"""What the methods need of torch, Keras, ONNX Runtime, Numba and the model hub."""
