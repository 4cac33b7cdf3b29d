"""Finding the policy in a user's module: its `forward`, or the methods that CleanRL's have."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from regret._agent.entries import ByEntry
from regret._base.errors import InputError
from regret._readers import entries
from regret._readers.cutting.proof import intent, same_actions, wrong_width
from regret._readers.cutting.tracing import first_of, output_of
from regret._readers.formats import cleanrl_lstm
from regret._readers.formats.meanings import meaning, meanings
from regret._readers.policy import Decide, Entry, Policy
from regret._readers.request import Request, Space, head_width, needs_environment
from regret._spaces.layout import Layout

_METHODS = ("get_action_and_value", "get_action")


@dataclass(frozen=True)
class _Method:
    name: str
    layout: Layout | None

    def __call__(self, model: nn.Module, inputs: Tensor) -> object:
        seen = inputs if self.layout is None else self.layout.unpack(inputs)
        return getattr(model, self.name)(seen)


@dataclass(frozen=True)
class _Through:
    """Runs a method, with whatever preprocessing it does, as far as the layer that decides."""

    method: _Method
    layer: str

    def __call__(self, model: nn.Module, inputs: Tensor) -> object:
        return output_of(model.get_submodule(self.layer), lambda: self.method(model, inputs))


def complete(policy: Policy, request: Request) -> Policy:
    """Work out how the policy's model is run, and what its output means."""
    model = policy.model
    if cleanrl_lstm.follows(model):
        return cleanrl_lstm.complete(policy)
    has_forward = type(model).forward is not nn.Module.forward
    methods = [name for name in _METHODS if callable(getattr(model, name, None))]
    if not has_forward and not methods:
        raise InputError(
            f"{policy.label} has none of the methods forward, {', '.join(_METHODS)}. Give it a "
            "forward that maps a batch of observations to logits, Q-values or actions."
        )
    if request.encoder_only and not methods:
        return entries.as_encoder(policy, request)
    example = policy.example(request)
    if example is None:
        raise needs_environment(f"Finding the head of {policy.label}")
    space = request.spaces[1]
    layout = entries.layout_for(
        model if has_forward else getattr(model, methods[0]), policy, request
    )
    for method in (_Method(name, layout) for name in methods):
        try:
            expected = intent(partial(method, model), example)
        except Exception as error:
            if has_forward:  # It takes other arguments, or one observation at a time.
                continue
            raise policy.cannot_run(example, error) from error
        policy.entry, policy.decide = _behind(policy, method, example, expected, space)
        return _finished(policy, partial(method, model), example)
    if not request.encoder_only:
        entry, decide, width = _from_forward(policy, _Method("__call__", layout), example, space)
        if space is None or width == head_width(space):
            policy.entry, policy.decide = entry, decide
            return _finished(policy, partial(_own_output, entry, model, space), example)
        if not request.may_lack_head:
            raise wrong_width(policy.label, width, space)
        policy.warnings.append(
            f"Its {width} outputs are not actions in {space}, so it is an encoder."
        )
    policy.model = model if layout is None else ByEntry(model, layout)
    return policy


def _finished(policy: Policy, act: Callable[[Tensor], object], example: Tensor) -> Policy:
    policy.reference = lambda observations: act(policy.prepare(observations))
    policy.preprocessing += _inner_preprocessing(policy, example)
    return policy


def _own_output(entry: Entry, model: nn.Module, space: Space | None, inputs: Tensor) -> Tensor:
    output: Tensor = torch.as_tensor(entry(model, inputs))
    return output[:, : None if space is None else head_width(space)]


def _from_forward(
    policy: Policy, forward: Entry, example: Tensor, space: Space | None
) -> tuple[Entry, Decide, int]:
    try:
        output = forward(policy.model, example.clone())
        entry, decide = meaning(policy.model, forward, output, space)
        width = decide(_Bound(policy.model, entry))(example.clone()).shape[1]
    except Exception as error:
        raise policy.cannot_run(example, error) from error
    return entry, decide, width


def _behind(
    policy: Policy, method: _Method, example: Tensor, expected: Tensor, space: Space | None
) -> tuple[Entry, Decide]:
    """The layer whose output is what a sampling method acts on."""
    model = policy.model
    runs: list[Entry] = [_Through(method, layer) for layer in _last_layers(model)]
    runs.append(_Method("__call__", method.layout))
    for run in runs:
        try:
            for entry, decide in meanings(model, run, run(model, example.clone()), space):
                found = intent(decide(_Bound(model, entry)), example)
                fits = space is None or found.shape[1] == head_width(space)
                if fits and same_actions(found, expected, space):
                    return entry, decide
        except Exception:  # This layer is not the one.
            continue
    if (
        space is not None
        and expected.is_floating_point()
        and expected[0].numel() != head_width(space)
    ):
        raise wrong_width(policy.label, expected[0].numel(), space)
    raise InputError(
        f"No layer of {policy.label} gives the actions that its {method.name} takes, so it "
        "cannot be split faithfully. Name a module whose forward returns its logits, Q-values "
        "or actions, or build the two halves with regret.Agent(encoder, head)."
    )


def _last_layers(model: nn.Module) -> list[str]:
    """The module itself, then its parts, with those named as actors are first."""
    return ["", *sorted(dict(model.named_children()), key=lambda name: "actor" not in name)]


class _Bound(nn.Module):
    """The whole network as a head, to try a reading of its output."""

    def __init__(self, model: nn.Module, entry: Entry) -> None:
        super().__init__()
        self.run = partial(entry, model)

    def forward(self, inputs: Tensor) -> object:
        return self.run(inputs)


def _inner_preprocessing(policy: Policy, example: Tensor) -> list[str]:
    """Describe what the model's own code does before its first weights."""
    received: list[object] = []
    hooks = [
        layer.register_forward_pre_hook(lambda _, inputs: received.append(first_of(inputs)))
        for layer in policy.model.modules()
        if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d | nn.LayerNorm | nn.BatchNorm1d)
    ]
    policy.entry(policy.model, example.clone())
    for hook in hooks:
        hook.remove()
    if not received or not torch.is_tensor(received[0]) or received[0].numel() != example.numel():
        return []
    before, after = (values.flatten().float().sort().values for values in (example, received[0]))
    if torch.equal(before, after):
        return []
    divisor = float(before.abs().sum() / after.abs().sum())
    scaled = torch.allclose(before / divisor, after, rtol=1e-3)
    change = f"divides observations by {divisor:.4g}" if scaled else "transforms observations"
    return [f"The network's own code {change} before its first layer; that is kept."]
