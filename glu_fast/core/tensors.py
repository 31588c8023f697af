"""Taking PyTorch tensors without importing PyTorch."""

from typing import Any


def without_tensor(values: Any) -> Any:
    """A PyTorch tensor, or a list of them, as NumPy's; anything else as it is."""
    if isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        return [without_tensor(row) for row in values]
    if not hasattr(type(values), "detach"):
        return values
    tensor = values.detach().cpu().to_dense()
    is_half = tensor.is_floating_point() and tensor.element_size() < 4  # NumPy has no bfloat16
    return (tensor.float() if is_half else tensor).numpy()[()]
