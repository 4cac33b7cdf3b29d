"""Finding the policy in a user's module: its `forward`, or the methods that CleanRL's have."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor, distributions, nn

from regret._agent import Decision
from regret._base.errors import InputError
from regret._readers.cutting.proof import intent, same_actions, wrong_width
from regret._readers.cutting.tracing import first_of, output_of
from regret._readers.formats import cleanrl_lstm
from regret._readers.layers import gaussian
from regret._readers.policy import Decide, Entry, Policy, call
from regret._readers.request import Request, Space, head_width, needs_environment

_METHODS = ("get_action_and_value", "get_action")
_Q_NETWORK = re.compile(r"DQN|Q_?(Net|Function|Value)", re.IGNORECASE)


@dataclass(frozen=True)
class _Through:
    """Runs a method, with whatever preprocessing it does, as far as the layer that decides."""

    method: str
    layer: str

    def __call__(self, model: nn.Module, inputs: Tensor) -> object:
        layer = model.get_submodule(self.layer)
        return output_of(layer, lambda: getattr(model, self.method)(inputs))


@dataclass(frozen=True)
class _Read:
    """Turns what the user's code returns into one tensor."""

    run: Entry
    read: Callable[..., Tensor]

    def __call__(self, model: nn.Module, inputs: Tensor) -> Tensor:
        return self.read(self.run(model, inputs))


def complete(policy: Policy, request: Request) -> Policy:
    """Work out how the policy's model is run, and what its output means."""
    model = policy.model
    has_forward = type(model).forward is not nn.Module.forward
    methods = [name for name in _METHODS if callable(getattr(model, name, None))]
    if not has_forward and not methods:
        raise InputError(
            f"{policy.label} has none of the methods forward, {', '.join(_METHODS)}. Give it a "
            "forward that maps a batch of observations to logits, Q-values or actions."
        )
    if request.encoder_only and not methods:
        return policy
    if hasattr(model, "get_states") and isinstance(getattr(model, "lstm", None), nn.LSTM):
        return cleanrl_lstm.complete(policy)
    example = policy.example(request)
    if example is None:
        raise needs_environment(f"Finding the head of {policy.label}")
    space = request.spaces[1]
    for method in methods:
        try:
            expected = intent(getattr(model, method), example)
        except Exception as error:
            if has_forward:  # It takes other arguments, or one observation at a time.
                continue
            raise policy.cannot_run(example, error) from error
        policy.entry, policy.decide = _behind(policy, method, example, expected, space)
        return _finished(policy, getattr(model, method), example)
    if request.encoder_only:
        return policy
    entry, decide, width = _from_forward(policy, example, space)
    if space is None or width == head_width(space):
        policy.entry, policy.decide = entry, decide
        return _finished(policy, partial(_own_output, entry, model, space), example)
    if not request.may_lack_head:
        raise wrong_width(policy.label, width, space)
    policy.warnings.append(f"Its {width} outputs are not actions in {space}, so it is an encoder.")
    return policy


def _finished(policy: Policy, act: Callable[[Tensor], object], example: Tensor) -> Policy:
    policy.reference = lambda observations: act(policy.prepare(observations))
    policy.preprocessing += _inner_preprocessing(policy, example)
    return policy


def _own_output(entry: Entry, model: nn.Module, space: Space | None, inputs: Tensor) -> Tensor:
    output: Tensor = torch.as_tensor(entry(model, inputs))
    return output[:, : None if space is None else head_width(space)]


def _from_forward(
    policy: Policy, example: Tensor, space: Space | None
) -> tuple[Entry, Decide, int]:
    try:
        output = policy.model(example.clone())
        entry, decide = _meaning(policy.model, call, output, space)
        width = decide(_Bound(policy.model, entry))(example.clone()).shape[1]
    except Exception as error:
        raise policy.cannot_run(example, error) from error
    return entry, decide, width


def _behind(
    policy: Policy, method: str, example: Tensor, expected: Tensor, space: Space | None
) -> tuple[Entry, Decide]:
    """The layer whose output is what a sampling method acts on."""
    model = policy.model
    runs: list[Entry] = [_Through(method, layer) for layer in _last_layers(model)]
    for run in (*runs, call):
        try:
            for entry, decide in _meanings(model, run, run(model, example.clone()), space):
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
        f"No layer of {policy.label} gives the actions that its {method} takes, so it cannot be "
        "split faithfully. Name a module whose forward returns its logits, Q-values or actions, "
        "or build the two halves with regret.Agent(encoder, head)."
    )


def _last_layers(model: nn.Module) -> list[str]:
    """The module itself, then its parts, with those named as actors are first."""
    return ["", *sorted(dict(model.named_children()), key=lambda name: "actor" not in name)]


def _meanings(
    model: nn.Module, run: Entry, output: Any, space: Space | None
) -> Iterator[tuple[Entry, Decide]]:
    yield _meaning(model, run, output, space)
    if isinstance(space, spaces.Box) and isinstance(output, tuple) and len(output) == 2:
        yield _Read(run, _side_by_side), gaussian(space)  # SAC's mean and log standard deviation.


def _meaning(
    model: nn.Module, run: Entry, output: Any, space: Space | None
) -> tuple[Entry, Decide]:
    """The usual reading of an output."""
    if isinstance(output, tuple | list | dict):
        parts = dict(output if isinstance(output, dict) else enumerate(output))
        width = None if space is None else head_width(space)
        fitting = (k for k, v in parts.items() if not torch.is_tensor(v) or v.shape[1:] == (width,))
        key = next(fitting, next(iter(parts)))
        run, output = _Read(run, partial(_item, key)), parts[key]
    if isinstance(output, distributions.Categorical):
        return _Read(run, _logits), Decision
    if isinstance(output, distributions.Distribution):
        return _Read(run, _mean_and_spread), gaussian()
    if output.ndim != 2:
        run = _Read(run, _rows)
    named = (p for n, p in model.named_parameters() if re.search("log_?std", n.split(".")[-1]))
    log_std = next((p.flatten() for p in named if p.numel() == output[0].numel()), None)
    if isinstance(space, spaces.Box) or (space is None and log_std is not None):
        return run, partial(Decision, log_std=log_std)
    if _Q_NETWORK.search(type(model).__name__):
        return run, partial(Decision, q_values=True)
    are_probabilities = (output >= 0).all() and ((output.sum(-1) - 1).abs() < 1e-5).all()
    return _Read(run, _log) if are_probabilities else run, Decision


class _Bound(nn.Module):
    """The whole network as a head, to try a reading of its output."""

    def __init__(self, model: nn.Module, entry: Entry) -> None:
        super().__init__()
        self.run = partial(entry, model)

    def forward(self, inputs: Tensor) -> object:
        return self.run(inputs)


def _item(key: object, output: Mapping[object, Tensor]) -> Tensor:
    return output[key]


def _logits(distribution: distributions.Categorical) -> Tensor:
    return distribution.logits


def _rows(output: Tensor) -> Tensor:
    return output.reshape(len(output), -1)


def _log(probabilities: Tensor) -> Tensor:
    return probabilities.clamp(min=torch.finfo(torch.float32).tiny).log()


def _side_by_side(output: tuple[Tensor, Tensor]) -> Tensor:
    return torch.cat(output, -1)


def _mean_and_spread(distribution: distributions.Distribution) -> Tensor:
    return torch.cat([distribution.mean, distribution.stddev.log()], -1)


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
