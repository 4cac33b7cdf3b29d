"""An agent's greedy actions as an ONNX or torch.export program, proved against the agent."""

import io
import logging
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import contextmanager
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import ExportedProgram

from regret._agent import Agent
from regret._base.errors import InputError, describe, import_extra
from regret._base.types import Array
from regret._spaces.actions import Actions

Inputs = dict[str, Tensor]
Runner = Callable[[Inputs], Sequence[Array]]

_ROUNDING = 1e-3  # A share of the largest output.


class Greedy(nn.Module):
    """From `observations`, and `state` and `mask` where they apply, to actions for `env.step`.

    The state is held as its distance from the encoder's first, so an episode starts with zeros.

    Args:
        order: For each number that the agent takes, its place in the environment's observation.
    """

    def __init__(self, agent: Agent, actions: Actions, order: Tensor | None = None) -> None:
        super().__init__()
        assert agent.decision is not None
        self.recognition, self.decision, self.actions = agent.recognition, agent.decision, actions
        self.order = None if order is None else nn.Buffer(order.long())
        self.start = nn.Buffer(agent.recognition.initial_state(1))
        if actions.choices:
            ends = np.zeros((2,) if actions.count else (2, len(actions.choices)))
        else:
            ends = np.outer([-np.inf, np.inf], np.ones(actions.outputs))
        # Of choices, `low` is what the first of each is called.
        low, high = (torch.tensor(actions.for_env(end)) for end in ends)
        self.low, self.high = nn.Buffer(low), nn.Buffer(high)

    def forward(self, observations: Tensor, *more: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        recurrent = self.recognition.recurrent
        output, state = self.output(observations, *more)
        if self.actions.choices:
            chosen = [part.argmax(-1) for part in output.split(list(self.actions.choices), -1)]
            action = torch.stack(chosen, -1).reshape(-1, *self.low.shape) + self.low
        else:
            action = output.reshape(-1, *self.low.shape).to(self.low.dtype)
            action = action.maximum(self.low).minimum(self.high)
        action = action.to(self.low.dtype)
        return (action, state) if recurrent else action

    def output(self, observations: Tensor, *more: Tensor) -> tuple[Tensor, Tensor]:
        """Real actions before clipping, or the logits of all choices; and the next state."""
        recurrent = self.recognition.recurrent
        state = more[0] + self.start if recurrent else self.start
        seen = observations.clone() if self.order is None else observations[:, self.order]
        features, state = self.recognition.step(seen, state)
        output = self.decision(features)
        if callable(logits := getattr(self.actions, "logits", None)):
            output = logits(output)
        if len(more) > recurrent:
            output = output.where(more[-1], -torch.inf)
        return output, state - self.start


class Format(NamedTuple):
    write: Callable[[ExportedProgram, list[str]], bytes]
    open: Callable[[bytes], Runner]
    """With nothing of regret's."""
    advice: str


@torch.no_grad()
def proved_program(policy: Greedy, inputs: Inputs, ending: str) -> bytes:
    """The file's content. It is read back, and must act as the agent does on these inputs."""
    format = FORMATS[ending]
    once, again = (policy.output(*inputs.values())[0] for _ in range(2))
    if not torch.equal(once, again):
        raise InputError(
            "This encoder draws random numbers, so no file could be proved equal to it. Use "
            "regret.load_agent instead."
        )
    batch = {0: torch.export.Dim.DYNAMIC}
    first, *more = (each[:3].clone() for each in inputs.values())
    shapes = (batch, tuple(batch for _ in more)) if more else (batch,)
    try:
        with _without_logs():
            with _any_batch_size():
                program = torch.export.export(policy, (first, *more), dynamic_shapes=shapes)
            content = format.write(program, list(inputs))
        run = format.open(content)
        parts = [{name: each[:size] for name, each in inputs.items()} for size in (None, 1)]
        answers = [run({name: each.clone() for name, each in part.items()}) for part in parts]
    except InputError:
        raise
    except Exception as error:
        reason = describe(error).strip().splitlines()[0][:300]
        raise InputError(
            f"This agent cannot be written as {ending} ({reason}). {format.advice}"
        ) from error
    if not all(_agrees(policy, part, answer) for part, answer in zip(parts, answers, strict=True)):
        raise InputError(
            f"As {ending}, this agent would act otherwise than it does, so nothing was written. "
            f"{format.advice}"
        )
    return content


def _agrees(policy: Greedy, inputs: Inputs, answer: Sequence[Array]) -> bool:
    """Between two choices that are tied to within rounding, either will do."""
    output, state = policy.output(*inputs.values())
    actions, taken = policy.actions, torch.tensor(answer[0])
    if taken.shape != (len(output), *policy.low.shape):
        return False
    if len(answer) > 1 and not _close(torch.tensor(answer[1]), state):
        return False
    if not actions.choices:
        return _close(taken, torch.tensor(np.array([*map(actions.for_env, output.numpy())])))
    chosen = (taken - policy.low).reshape(len(output), -1).long()
    near = _ROUNDING * output.nan_to_num(neginf=0).abs().amax(-1)
    return all(
        (part.amax(-1) - part.gather(-1, chosen[:, [place]])[:, 0] <= near).all()
        for place, part in enumerate(output.split(list(actions.choices), -1))
    )


def _close(these: Tensor, those: Tensor) -> bool:
    return bool(((these - those).abs() <= _ROUNDING * those.abs().max() + 1e-6).all())


@contextmanager
def _any_batch_size() -> Iterator[None]:
    """Two everyday calls would each fix the size of the batch for good, if they were traced."""

    def length(value: Sized, usual: Callable[[Sized], int] = len) -> int:
        return value.shape[0] if isinstance(value, Tensor) and value.ndim else usual(value)

    def along(values: Tensor, indices: Tensor, dim: int) -> Tensor:
        shape = list(values.shape)
        shape[dim] = indices.shape[dim]
        return values.gather(dim, indices.expand(shape))

    with mock.patch("builtins.len", length), mock.patch.object(Tensor, "take_along_dim", along):
        yield


@contextmanager
def _without_logs() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(before)


def _write_pt2(program: ExportedProgram, names: list[str]) -> bytes:
    for module in program.graph_module.modules():
        for node in module.graph.nodes if isinstance(module, torch.fx.GraphModule) else ():
            node.meta.pop("stack_trace", None)  # It holds paths of this machine.
    torch.export.save(program, content := io.BytesIO())
    return content.getvalue()


def _open_pt2(content: bytes) -> Runner:
    module = torch.export.load(io.BytesIO(content)).module()

    def run(inputs: Inputs) -> list[Array]:
        answer = module(*inputs.values())
        return [each.numpy() for each in (answer if isinstance(answer, tuple) else [answer])]

    return run


def _write_onnx(program: ExportedProgram, names: list[str]) -> bytes:
    for module in ("onnxscript", "onnxruntime"):
        import_extra(module, "onnx", "Exporting to ONNX")
    solve = torch.ops.aten.linalg_solve.default
    if any(node.target is solve for node in program.graph.nodes):
        program = program.run_decompositions({solve: _eliminated})
    outputs = ["actions", "next_state"][: 1 + ("state" in names)]
    model = torch.onnx.export(program, input_names=names, output_names=outputs, verbose=False)
    assert model is not None
    passes = import_extra("onnx_ir.passes.common", "onnx", "Exporting to ONNX")
    passes.ClearMetadataAndDocStringPass()(model.model)  # They hold paths of this machine.
    return bytes(model.model_proto.SerializeToString())


def _open_onnx(content: bytes) -> Runner:
    session = import_extra("onnxruntime", "onnx", "Exporting to ONNX").InferenceSession(content)
    return lambda inputs: session.run(None, {name: each.numpy() for name, each in inputs.items()})


def _eliminated(matrix: Tensor, right: Tensor) -> Tensor:
    """Gauss-Jordan, since ONNX has no solver. The invert head's matrices need no pivoting."""
    size = matrix.shape[-1]
    rows, units = torch.cat([matrix, right], -1).double(), torch.eye(size, dtype=torch.float64)
    for k in range(size):
        pivot = rows[:, k : k + 1] / rows[:, k : k + 1, k : k + 1]
        rows = rows - (rows[:, :, k : k + 1] - units[:, k : k + 1]) * pivot
    return rows[:, :, size:].to(right.dtype)


FORMATS = {
    ".onnx": Format(_write_onnx, _open_onnx, "Try .pt2, which holds more of torch."),
    ".pt2": Format(
        _write_pt2,
        _open_pt2,
        "torch.export needs plain tensor operations, with no NumPy and no branch on a value. "
        "regret.load_agent takes any agent with its retrained head.",
    ),
}
