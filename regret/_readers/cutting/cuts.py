"""Where a network can be cut, and the agent that a cut gives."""

import math
from dataclasses import dataclass

from torch import Tensor

from regret._agent import Agent, Recognition
from regret._base.errors import InputError, unknown
from regret._readers import nests
from regret._readers.copies import own_copy
from regret._readers.cutting.graph import Value
from regret._readers.cutting.proof import Proof
from regret._readers.cutting.splitting import Passes, Split
from regret._readers.cutting.tracing import Trace
from regret._readers.policy import Policy
from regret._readers.request import Request, needs_environment


@dataclass(frozen=True)
class Cut:
    """A layer whose output can serve as the features."""

    name: str
    width: int
    default: bool = False


def usable(policy: Policy, request: Request) -> list[Cut]:
    """One cut for each layer with weights, taken after its activation where that is a layer."""
    example = _example(policy, request)
    found = [] if policy.opaque else _Layers(policy, example).cuts()
    own = _own_name(policy)
    if own is None:
        return [Cut(cut.name, cut.width, cut is found[-1]) for cut in found]
    if all(cut.name != own for cut in found):
        encoder = policy.model if policy.given is None else policy.given.recognition.encoder
        try:
            width = Recognition(own_copy(encoder))(example).shape[1]
        except Exception as error:
            raise policy.cannot_run(example, error) from error
        in_head = sum(cut.name.startswith("head") for cut in found) if policy.decide else 0
        found.insert(len(found) - in_head, Cut(own, width))
    return [Cut(cut.name, cut.width, cut.name == own) for cut in found]


def agent_at(policy: Policy, cut: str | None, request: Request) -> Agent:
    """The agent cut at a named layer, or at the default one."""
    own = _own_name(policy)
    if own is not None and cut in (None, own):
        given = policy.given
        if given is not None and (given.decision is None or not request.encoder_only):
            return given
        cut = own
        recognition = policy.recognition(policy.model) if given is None else given.recognition
        agent = Agent(recognition)
    elif policy.opaque:
        raise InputError(
            f"The layers of {policy.label} ({policy.kind}) cannot be reached, so it cannot be cut "
            f"at {cut!r}. Leave out --cut, or give a source that ends at that layer."
        )
    else:
        layers = _Layers(policy, _example(policy, request))
        cut = layers.default() if cut is None else layers.find(cut)
        agent = layers.agent(cut, with_head=not request.encoder_only)
    agent._origin = {**policy.facts(), "cut": cut}
    agent._prove = Proof(policy)
    return agent


def _own_name(policy: Policy) -> str | None:
    """The name of the cut that the source came with, if it came with one."""
    if policy.decide is None:
        return "output"
    return None if policy.given is None else "encoder"


def _example(policy: Policy, request: Request) -> Tensor:
    example = policy.example(request)
    if example is None:
        raise needs_environment(f"Finding the layers of {policy.label}")
    return example


def _one_step_in(policy: Policy, example: Tensor) -> list[Tensor]:
    """The inputs, with a memory that is no longer blank, so that paths through it show."""
    if policy.start is None:
        return [example]
    _, memory = nests.leaves(policy.forward(policy.model, *policy.inputs(example.roll(1, 0))))
    return [example, memory]


class _Layers:
    """The layers of one traced pass, by name."""

    def __init__(self, policy: Policy, example: Tensor) -> None:
        self.policy = policy
        try:
            self.trace = Trace(policy.model, policy.forward, _one_step_in(policy, example))
        except Exception as error:
            raise policy.cannot_run(example, error) from error
        self.modules = dict(policy.model.named_modules(remove_duplicate=False))
        del self.modules[""]
        passes = Passes(self.trace, policy.start)
        ran = (name for name, part in self.modules.items() if part in self.trace.runs)
        self.splits = {name: Split(passes, name) for name in ran}

    def find(self, name: str) -> str:
        """The full name; its end is enough where that is unique."""
        endings = [full for full in self.modules if full.endswith(f".{name}")]
        if name in self.modules or len(endings) == 1:
            return name if name in self.modules else endings[0]
        raise unknown("layer", name, self.modules, self._advice())

    def default(self) -> str:
        found = self.cuts()
        if not found:
            raise InputError(f"{self.policy.label} cannot be cut. {self._advice()}")
        return found[-1].name

    def agent(self, name: str, *, with_head: bool) -> Agent:
        decide = self.policy.decide if with_head else None
        fault = self._fault(name, with_head=decide is not None)
        if fault is None:
            encoder = self.splits[name].encoder
            head = None if decide is None else self.splits[name].head
            if encoder is not None and (decide is None or head is not None):
                decision = None if decide is None or head is None else decide(head)
                return Agent(self.policy.recognition(encoder), decision).eval()
            fault = "the observation also reaches the actions by a path around that layer"
        raise InputError(f"{self.policy.label} cannot be cut at {name}: {fault}. {self._advice()}")

    def cuts(self) -> list[Cut]:
        with_head = self.policy.decide is not None
        names = self.splits if self.policy.offered is None else self.policy.offered
        stages: dict[int, list[str]] = {}
        for name in names:
            if self._fault(name, with_head=with_head) is None:
                stages.setdefault(len(self.trace.used_by(self._end(name))), []).append(name)
        if not with_head:  # The last stage is the encoder's own output.
            stages.pop(len(self.trace.used_by(math.inf)), None)
        found = []
        for _, stage in sorted(stages.items()):
            for name in sorted(stage, key=self._preference, reverse=True):
                if not with_head or self.splits[name].head is not None:
                    found.append(Cut(name, self.splits[name].width))
                    break
        if with_head:
            found = [cut for cut in found if self.splits[cut.name].leaves_a_layer] or found
        return found

    def _end(self, name: str) -> int:
        return self.splits[name].step_in(self.trace)

    def _preference(self, name: str) -> tuple[int, bool, bool, bool, int]:
        """The latest tensor first, and of its names the one that users know best."""
        layer, made = self.modules[name], self.trace.resolved(Value(self._end(name)))
        weighted = any(True for _ in layer.parameters())
        mere_wrapper = len(list(layer.children())) == 1
        own = name == _own_name(self.policy)
        return getattr(made, "step", -1), own, not mere_wrapper, weighted, self._end(name)

    def _fault(self, name: str, *, with_head: bool) -> str | None:
        split = self.splits.get(name)
        if split is None:
            return "that layer does not run as a whole on the way to the actions"
        if self.trace.runs[self.modules[name]] > 1:
            return "that layer runs more than once for each observation"
        if split.cut is None and self.policy.start is not None:
            return "the memory, or a path around that layer, comes after it, and a head has neither"
        if split.cut is None:
            return "that layer does not return a tensor with one row for each observation"
        before = self.trace.used_by(self._end(name))
        if not before and name != self.policy.bare_cut:
            return "there are no weights up to that layer, so freezing it would freeze nothing"
        if with_head and not split.head_weights:
            return "there are no weights after that layer, so there would be no head"
        return None

    def _advice(self) -> str:
        if names := [cut.name for cut in self.cuts()]:
            return f"The usable cuts are {', '.join(names)}."
        return (
            "It has no layer with weights on both sides that all information passes through. "
            "Build the two halves yourself with regret.Agent(encoder, head)."
        )
