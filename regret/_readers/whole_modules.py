"""What a file from `torch.save(model)` may name, when the user has named the model's class."""

import io
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace

import torch
from torch import nn

Classes = Mapping[str, type[nn.Module]]

_ACTIVATIONS = ("relu", "elu", "selu", "gelu", "silu", "mish", "leaky_relu", "tanh", "sigmoid")


def classes_beside(network: type) -> Classes:
    """The modules that its script defines or imports, by name."""
    script = getattr(sys.modules.get(network.__module__), "__dict__", {})
    found = {**script, network.__name__: network}
    return {k: v for k, v in found.items() if isinstance(v, type) and issubclass(v, nn.Module)}


def allowed(content: bytes, classes: Classes) -> Iterator[tuple[Callable[..., object], str]]:
    """Those classes, whichever module the file says they are from, and torch's own layers."""
    for path in torch.serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(content)):
        module, _, name = path.rpartition(".")
        layer = getattr(nn, name, None)
        if isinstance(layer, type) and issubclass(layer, nn.Module) and layer.__module__ == module:
            yield layer, path
        elif path == "torch.nn.modules.linear.NonDynamicallyQuantizableLinear":  # In attention.
            yield nn.modules.linear.NonDynamicallyQuantizableLinear, path
        elif module in ("torch.nn.functional", "torch._C._nn") and name in _ACTIVATIONS:
            yield getattr(nn.functional, name), path
        elif path in ("builtins.getattr", "torch._C._VariableFunctionsClass"):  # For torch.tanh.
            yield _activation, path
        elif name in classes:
            yield classes[name], path


def _activation(owner: object, name: str) -> object:
    if owner is not _activation or name not in _ACTIVATIONS:
        raise pickle.UnpicklingError(f"{name} is not an activation")
    return getattr(torch, name)


def trusting(classes: Classes) -> object:
    """Unrestricted pickle, which finds the classes of a script that is no longer `__main__`."""

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> object:
            if name in classes and (module == "__main__" or module not in sys.modules):
                return classes[name]
            return super().find_class(module, name)

    return SimpleNamespace(__name__="pickle", Unpickler=Unpickler, load=pickle.load)
