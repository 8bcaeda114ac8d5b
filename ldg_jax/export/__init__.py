"""Files that leave the package: a policy as ONNX, and a film of it."""
