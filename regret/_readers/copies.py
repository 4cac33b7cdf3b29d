"""Copies of a user's module that run on float32 on the CPU, and can be sent to workers."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize
from torch.nn.utils.prune import BasePruningMethod
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm
from torch.overrides import TorchFunctionMode

from regret._base.modules import Module, move_the_rest, private_copy
from regret._base.types import Json


class _Detaching(TorchFunctionMode):
    """Lets deepcopy pass the distributions that a model keeps from its last training step."""

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: Sequence[Tensor] = (),
        kwargs: Json | None = None,
    ) -> object:
        if func is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **(kwargs or {}))


def unwrapped(source: object) -> object:
    """What torch.compile, DataParallel or DistributedDataParallel wrapped for training."""
    if isinstance(source, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(source.module)
    compiled = getattr(source, "_orig_mod", None)
    return source if compiled is None else unwrapped(compiled)


def own_copy(module: Module, fill: Callable[[nn.Module], None] | None = None) -> Module:
    """A copy in evaluation mode. `fill` gives it weights, while they still have their names."""
    with _Detaching():
        copied = private_copy(module).cpu()
    move_the_rest(copied, Tensor.cpu)
    evaluating(copied)
    if fill is not None:
        fill(copied)
    for part in list(copied.modules()):
        if parametrize.is_parametrized(part):
            _bake(part)
        for key, hook in _weight_hooks(part).items():
            hook.remove(part)
            del part._forward_pre_hooks[key]
            part._load_state_dict_pre_hooks.clear()  # Spectral normalisation's, for the old names.
            part._state_dict_hooks.clear()
        for name, child in part.named_children():
            if hasattr(child, "_orig_mod"):
                setattr(part, name, unwrapped(child))
    for part in copied.modules():
        if _has_other_floats(part):
            part.register_forward_pre_hook(_as_float32)  # The code around it may cast its input.
    return copied.float() if any(map(_has_other_floats, copied.modules())) else copied


def evaluating(module: nn.Module) -> None:
    """Some classes override `eval` and `train` to mean other things."""
    for part in module.modules():
        part.training = False


def is_plain(module: nn.Module) -> bool:
    """Whether it runs and travels as it is."""
    faults = _has_other_floats, parametrize.is_parametrized, _weight_hooks
    return not any(fault(part) for part in module.modules() for fault in faults)


def _weight_hooks(part: nn.Module) -> dict[int, Any]:
    """Those by which torch's older weight normalisation, and pruning, compute a weight anew."""
    kinds = WeightNorm | SpectralNorm | BasePruningMethod
    return {key: hook for key, hook in part._forward_pre_hooks.items() if isinstance(hook, kinds)}


def _has_other_floats(part: nn.Module) -> bool:
    weights = part.parameters(recurse=False)
    return any(each.is_floating_point() and each.dtype != torch.float32 for each in weights)


def _as_float32(_: nn.Module, inputs: tuple[object, ...]) -> tuple[object, ...]:
    return tuple(
        x.float() if isinstance(x, Tensor) and x.is_floating_point() else x for x in inputs
    )


@torch.no_grad()
def _bake(part: nn.Module) -> None:
    """Replace computed weights by their values, since torch will not pickle the former.

    `remove_parametrizations` would edit the class, which a copy shares with the user's module.
    """
    names = [name for name, _ in part.get_submodule("parametrizations").named_children()]
    values = {name: getattr(part, name).clone() for name in names}
    part.__class__ = parametrize.type_before_parametrizations(part)
    del part.parametrizations
    part._load_state_dict_pre_hooks.clear()  # They are local functions, for the old names.
    for name, value in values.items():
        part.register_parameter(name, nn.Parameter(value))
