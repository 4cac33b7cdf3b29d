"""The common form of every source, before it is cut."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Tensor, nn

from regret._agent import Agent, Decision, Recognition
from regret._agent.recurrent import Recurrent
from regret._base.errors import InputError
from regret._base.types import Json
from regret._environments.traits import Env
from regret._readers.layers import InPieces, Remembering
from regret._readers.request import Request, observe

Forward = Callable[..., object]
"""Runs a model on observations, and gives one tensor. With memory, it takes and gives that too."""
Fit = Callable[[Env], None]
"""Refuses an environment that the source was not made for. It sees the environment as the
prefilters leave it, and can be pickled."""
Decide = Callable[[nn.Module], Decision]

_EXAMPLES = 7  # Unlike any common layer size, so that the batch axis is never mistaken.


def call(model: nn.Module, inputs: Tensor) -> object:
    return model(inputs)


class Stepped(nn.Module):
    """A user's encoder with any nest of state, as one that takes and gives one tensor of memory."""

    def __init__(self, model: nn.Module, forward: Forward, start: Tensor) -> None:
        super().__init__()
        self.model, self.run, self.start = model, forward, start

    def initial_state(self, batch_size: int) -> Tensor:
        return self.start.expand(batch_size, -1)

    def forward(self, observations: Tensor, memory: Tensor) -> object:
        return self.run(self.model, observations, memory)


@dataclass(kw_only=True)
class Policy:
    """A private copy of a network, and what surrounds it."""

    kind: str
    model: nn.Module
    """Cuts are named as its submodules are."""
    forward: Forward = call
    """Runs the model, or a pruned copy of it, on preprocessed observations."""
    start: Tensor | None = None
    """The memory at the start of an episode, [1, M], where `forward` takes one."""
    takes_feedback: bool = False
    """That memory ends with the previous action and reward."""
    decide: Decide | None = None
    """Makes the decision policy from the layers after a cut; None for an encoder."""
    reference: Callable[[Tensor], object] | None = None
    """The original's logits, Q-values or actions for observations, by its own code. Where it has
    a memory, the observations are the steps of one episode."""
    prefilters: list[nn.Module] = field(default_factory=list)
    scaler: nn.Module = field(default_factory=nn.Identity)
    memory: Recurrent | None = None
    """Runs between the scaler and the model, and is part of every encoder."""
    bare_cut: str | None = None
    """A layer that is a cut although none of the model's weights come before it."""
    given: Agent | None = None
    """The source, where it came already cut."""
    opaque: bool = False
    """Its layers cannot be reached."""
    large: bool = False
    """Its activations take so much memory that it runs on a few observations at a time."""
    offered: list[str] | None = None
    """The layers to list as cuts, where there are too many to try."""
    stand_in: Callable[[int], Tensor] | None = None
    """Makes up observations, for when there is no environment."""
    fit: Fit | None = None
    label: str = ""
    algorithm: str | None = None
    preprocessing: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    recorded_return: Json | None = None
    """The `mean` and `std` of the return that the source recorded in training."""
    actions: str | None = None
    """The mode in which its library evaluates it, where that is not simply as it acts."""
    masks: bool | None = None
    """Whether it obeys an environment's action mask, where that is known."""

    def recognition(self, encoder: nn.Module) -> Recognition:
        if self.takes_feedback:
            vars(encoder)["takes_feedback"] = True
        if self.memory is not None:
            encoder = Remembering(copy.deepcopy(self.memory), encoder)
        return Recognition(
            InPieces(encoder) if self.large else encoder, self.prefilters, self.scaler
        )

    def prepare(self, observations: Tensor) -> Tensor:
        """What the model receives for observations of the wrapped environment."""
        prepared: Tensor = nn.Sequential(*self.prefilters, self.scaler)(observations.clone())
        if self.memory is not None:
            prepared, _ = self.memory(prepared, self.memory.initial_state(len(prepared)))
        return prepared

    def observations(self, env: Env, count: int) -> Tensor:
        """Real observations, as the recognition policy receives them."""
        env = self.recognition(nn.Identity()).wrap(env)
        if self.fit is not None:
            self.fit(env)
        return observe(env, count)

    def example(self, request: Request) -> Tensor | None:
        """A small batch of inputs to the model, real if possible."""
        count = 2 if self.large else _EXAMPLES
        if request.make_env is None:
            return None if self.stand_in is None else self.prepare(self.stand_in(count))
        with request.make_env() as env:
            observations = self.observations(env, count)
        try:
            return self.prepare(observations)
        except RuntimeError as error:
            raise self.cannot_run(observations, error) from error

    def inputs(self, example: Tensor) -> list[Tensor]:
        """What `forward` takes at the start of an episode."""
        memory = [] if self.start is None else [self.start.repeat(len(example), 1)]
        return [example, *memory]

    def cannot_run(self, inputs: Tensor, error: Exception) -> InputError:
        if isinstance(error, InputError):
            return error
        return InputError(
            f"{self.label} failed on a float32 batch of observations, each of the shape "
            f"{tuple(inputs.shape[1:])} ({type(error).__name__}: {error}). Check that the "
            "environment and its wrappers are those it was trained with."
        )

    def facts(self) -> Json:
        names = "label kind algorithm preprocessing warnings notes recorded_return actions masks"
        return {name: getattr(self, name) for name in names.split()}
