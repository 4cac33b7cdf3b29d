"""Finding the policy in a user's module: the method by which it acts, and what that gives."""

import inspect
import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from regret._agent import Decision
from regret._base.errors import InputError
from regret._base.seeding import draws_globally, seeded
from regret._readers import entries, nests
from regret._readers.copies import evaluating
from regret._readers.cutting.proof import intent, same_actions, wrong_width
from regret._readers.draws import Choices
from regret._readers.formats.calls import Signature
from regret._readers.formats.meanings import GREEDY, Meaning, NoActions, meaning_of
from regret._readers.formats.outputs import Outputs, output_names
from regret._readers.formats.readings import Reading, action_of, at
from regret._readers.formats.states import CannotCall, find_call
from regret._readers.hidden_memory import refuse_hidden_memory
from regret._readers.policy import Policy, Stepped
from regret._readers.request import Request, needs_environment

_CLEANRL = ("get_action_and_value", "get_action")
_METHODS = (*_CLEANRL, "act", "select_action", "choose_action", "sample_action")


def complete(policy: Policy, request: Request) -> Policy:
    """Work out how the policy's model is run, and what its output means."""
    model, names = policy.model, output_names(request.outputs)
    forward = ["forward"] if type(model).forward is not nn.Module.forward else []
    acting = [name for name in _METHODS if inspect.ismethod(getattr(model, name, None))]
    if not forward and not acting:
        raise InputError(
            f"{policy.label} has none of the methods forward, {', '.join(_METHODS)}. Give it a "
            "forward that maps a batch of observations to logits, Q-values or actions."
        )
    if request.encoder_only and forward and not names and set(acting).isdisjoint(_CLEANRL):
        return as_encoder(policy, request)
    example = policy.example(request)
    if example is None:
        raise needs_environment(f"Finding the head of {policy.label}")
    *methods, last = forward if forward and names else acting + forward
    for method in methods:
        # It may take other arguments, or one observation at a time.
        with suppress(CannotCall, NoActions):
            if not _draws_outside_torch(policy, request, method, example):
                return _acting_by(policy, request, method, example, names)
    try:
        return _acting_by(policy, request, last, example, names)
    except NoActions as found:
        if names or last != "forward" or not request.may_lack_head:
            raise wrong_width(policy.label, found.width, request.spaces[1]) from None
        policy.notes.append(
            f"Its {found.width} outputs are not actions in {request.spaces[1]}, so it is read as "
            "an encoder. If it is an agent, say what it returns with --outputs."
        )
    return as_encoder(policy, request)


def as_encoder(policy: Policy, request: Request) -> Policy:
    """The whole model as an encoder. With a state, it returns its features and then that."""
    model, signature = policy.model, Signature.of(policy.model, "forward")
    declared = hasattr(model, "initial_state")
    if declared:
        policy.kind, policy.opaque = "recurrent module", True
    example = None if _is_plainly_recurrent(model, signature) else policy.example(request)
    if example is None or not (
        declared or any([signature.roles, signature.unknown, signature.required])
    ):
        policy = entries.as_encoder(policy, request)
        if example is not None:
            refuse_hidden_memory(model, policy.model, example, policy.label)
        return policy
    call, start = find_call(policy, request, "forward", example, ["-", "state"] * declared)
    if start is None:
        return entries.as_encoder(policy, request)
    features = min(set(range(len(call.returned) + 1)) - {*call.returned})
    policy.model = Stepped(model, at(call, features, convert=action_of), start)
    policy.kind, policy.opaque, policy.takes_feedback = (
        "recurrent module",
        True,
        call.takes_feedback,
    )
    return policy


def _is_plainly_recurrent(model: nn.Module, signature: Signature) -> bool:
    """Whether `Recognition` can call it as it is: with one tensor that has the batch first."""
    with suppress(Exception):
        initial: Any = model.initial_state
        rows = [torch.as_tensor(initial(count)).shape[0] for count in (1, 2)]
        plain = isinstance(initial(1), Tensor | np.ndarray) and rows == [1, 2]
        return plain and len({*signature.roles, *signature.required}) <= 1
    return False


def _draws_outside_torch(policy: Policy, request: Request, method: str, example: Tensor) -> bool:
    """As ε-greedy exploration does. Its `forward` then says what the policy is."""
    call, start = find_call(policy, request, method, example)
    inputs = replace(policy, start=start).inputs(example)
    return draws_globally(lambda: call(policy.model, *inputs), ("python", "numpy"))


def _acting_by(
    policy: Policy, request: Request, method: str, example: Tensor, names: Sequence[str]
) -> Policy:
    evaluating(policy.model)  # A method that was tried before may have ended with `train()`.
    call, start = find_call(policy, request, method, example, names)
    read = replace(policy, start=start, takes_feedback=call.takes_feedback)
    inputs = read.inputs(example)
    try:
        outputs = Outputs(policy.model, call, inputs, request.actions, names, policy.label)
        meaning = meaning_of(outputs)
    except NoActions:
        raise
    except Exception as error:
        raise policy.cannot_run(example, error) from error
    read.forward, read.decide = meaning.reading, meaning.decide
    if meaning.decide is Decision and not (names or meaning.witness) and _is_greedy(read, example):
        read.decide = GREEDY
    evaluating(policy.model)
    if "allowed" in Signature.of(policy.model, method).roles.values():
        read.masks = True
    read.kind = "recurrent module" if call.slots else read.kind
    read.reference = partial(_owners_actions, read, meaning)
    read.preprocessing += _inner_preprocessing(read, inputs)
    _refuse_mixed_rows(read, meaning, inputs, request)
    return read


def _intent(policy: Policy, meaning: Meaning, *inputs: Tensor) -> tuple[Tensor, list[Tensor]]:
    """What the uncut network aims at, and its next memory."""
    memory: list[Tensor] = []

    def act(seen: Tensor) -> Tensor:
        reading: Reading = meaning.witness or meaning.reading
        output, memory[:] = reading.output(policy.model, seen, *inputs[1:])
        return output if meaning.witness else meaning.decide(nn.Identity())(output)

    return intent(act, inputs[0]), memory


def _owners_actions(policy: Policy, meaning: Meaning, observations: Tensor) -> Tensor:
    seen = policy.prepare(observations)
    if policy.start is None:
        return _intent(policy, meaning, seen)[0]
    memory, steps = [policy.start], []
    for observation in seen.split(1):
        output, memory = _intent(policy, meaning, observation, *memory)
        steps.append(output)
    return torch.cat(steps)


def _refuse_mixed_rows(
    policy: Policy, meaning: Meaning, inputs: Sequence[Tensor], request: Request
) -> None:
    """Environments run side by side, and none may see another's observation."""
    run = partial(_intent, policy, replace(meaning, witness=None))
    try:
        alone = torch.cat([run(*row)[0] for row in zip(*(x.split(1) for x in inputs), strict=True)])
    except Exception:  # The checks before a measurement say that it must take any batch.
        return
    if same_actions(run(*inputs)[0], alone, request.spaces[1]):
        return
    if not draws_globally(lambda: meaning.reading(policy.model, *(x.clone() for x in inputs))):
        raise InputError(
            f"{policy.label} acts otherwise on a batch than on each of its observations alone, as "
            "it would with a softmax over dim=0, or a recurrent layer that takes the batch for "
            "time. Make it treat the first axis as the batch."
        )


def _is_greedy(policy: Policy, example: Tensor) -> bool:
    """Whether a method for one observation takes the best of `forward`, exploration aside."""
    model = policy.model
    if policy.start is not None:
        return False
    best = torch.as_tensor(policy.forward(model, example.clone())).argmax(-1).tolist()
    methods = filter(inspect.ismethod, (getattr(model, name, None) for name in _METHODS))
    forms: list[Callable[[Tensor], object]] = [Tensor.numpy, Tensor.clone, lambda x: x[None]]
    for method, form in itertools.product(methods, forms):
        act = partial(_one_by_one, method, form, example)
        with suppress(Exception), seeded(0, "proof"):  # It takes another form.
            with (choices := Choices()):
                taken = act()
            if choices.sampled or not draws_globally(act):
                return taken == best and not choices.sampled
            return bool(choices.maximised) or "argmax" in method.__func__.__code__.co_names
    return False


def _one_by_one(
    method: Callable[..., object], form: Callable[[Tensor], object], example: Tensor
) -> list[int]:
    epsilon = dict.fromkeys({"eps", "epsilon"} & inspect.signature(method).parameters.keys(), 0.0)
    return [np.asarray(nests.leaves(method(form(x.clone()), **epsilon))[0]).item() for x in example]


def _inner_preprocessing(policy: Policy, inputs: Sequence[Tensor]) -> list[str]:
    """Describe what the model's own code does before its first weights."""
    received: list[object] = []
    example = inputs[0]
    hooks = [
        layer.register_forward_pre_hook(lambda _, inputs: received.extend(inputs[:1]))
        for layer in policy.model.modules()
        if [*layer.parameters(recurse=False)] and not [*layer.children()]
        if not isinstance(layer, torch.jit.ScriptModule)
    ]
    policy.forward(policy.model, *(each.clone() for each in inputs))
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
