"""A stand-in for a GPU. Its tensors lie in ordinary memory, but are marked, and obey a GPU's rules on mixing."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("cpu", 1)
_Tensor = torch.Tensor


def is_on_device(tensor):
    return not tensor.is_meta and getattr(tensor.untyped_storage(), "is_on_device", False)


def _marked(result, on_device=True):
    for tensor in tree_leaves(result):
        if isinstance(tensor, _Tensor) and not tensor.is_meta:
            tensor.untyped_storage().is_on_device = on_device
    return result


def _destination(function, arguments, named):
    """The device that a call names, if any."""
    if function is _Tensor.cpu:
        return torch.device("cpu")
    given = [named.get("device"), *(arguments[1:] if function is _Tensor.to else ())]
    for value in given:
        if isinstance(value, _Tensor):
            return DEVICE if is_on_device(value) else torch.device("cpu")
        if isinstance(value, str | torch.device):
            return torch.device(value)
    return None


class SecondDevice(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), named=None):
        named, name = named or {}, getattr(function, "__name__", "")
        tensors = [leaf for leaf in tree_leaves((arguments, named)) if isinstance(leaf, _Tensor)]
        if name == "__getitem__":  # an index with no dimensions is read as a number, wherever it is
            tensors = [tensors[0], *(index for index in tensors[1:] if index.ndim)]
        there = [tensor for tensor in tensors if is_on_device(tensor)]
        if name == "__get__" and there and function.__self__ is _Tensor.device:
            return DEVICE
        if there and name in ("numpy", "__array__"):
            raise TypeError("A tensor on the second device cannot become a NumPy array.")
        if (destination := _destination(function, arguments, named)) is not None:
            result = function(*arguments, **named)
            if destination.type == "meta" or not isinstance(result, _Tensor):
                return result
            return (
                result
                if is_on_device(result) == (destination == DEVICE)
                else _marked(result.clone(), destination == DEVICE)
            )
        if name in ("copy_", "__set__", "_has_compatible_shallow_copy_type"):
            return function(*arguments, **named)
        # A GPU takes scalars from the CPU, and indices for its own tensors.
        checked = tensors
        if name in ("__getitem__", "__setitem__") and is_on_device(arguments[0]):
            checked = [leaf for leaf in arguments[2:] if isinstance(leaf, _Tensor)]
        if there and any(tensor.ndim and not is_on_device(tensor) for tensor in checked):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {name}.")
        result = function(*arguments, **named)
        return _marked(result) if there else result
