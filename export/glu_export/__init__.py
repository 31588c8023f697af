"""From a run folder to an ONNX bundle, and the end-to-end run."""
