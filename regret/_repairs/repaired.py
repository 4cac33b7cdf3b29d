"""A repaired encoder, and how it is stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from regret._agent import Agent, Recognition
from regret._base.modules import private_copy
from regret._base.record import Record
from regret._repairs.adapter import Adapter, Map, Part


@dataclass(frozen=True, kw_only=True)
class Repaired:
    name: str
    recognition: Recognition
    """Frozen. The old head acts on its features."""
    agreement: float
    """With the teacher, on held-out episodes: 1 is the same policy, and 0 a constant one."""
    adapters: tuple[Adapter, ...] = ()
    """What now runs before the old prefilters."""
    layers: tuple[str, ...] = ()
    """The layers that have new weights, by their names in `recognition`."""

    @property
    def weights(self) -> int:
        """How many numbers were fitted."""
        layers = map(self.recognition.get_submodule, self.layers)
        refitted = sum(each.numel() for layer in layers for each in layer.parameters(recurse=False))
        return refitted + sum(adapter.size for adapter in self.adapters)

    def to_record(self) -> Record:
        """Only what differs from the old encoder."""
        record = Record({"name": self.name, "agreement": self.agreement, "weights": self.weights})
        record.facts |= {"layers": list(self.layers), "adapters": []}
        for name in self.layers:
            layer = self.recognition.get_submodule(name)
            record.put(f"layers/{name}", dict(layer.named_parameters(recurse=False)))
        for place, adapter in enumerate(self.adapters):
            part, kinds = adapter.part, [type(each).__name__ for each in adapter.maps]
            record.facts["adapters"].append(
                {"start": part.start, "shape": list(part.shape), "maps": kinds}
            )
            for stage, each in enumerate(adapter.maps):
                record.put(f"adapters/{place}/{stage}", each.state_dict())
        return record

    @classmethod
    def from_record(cls, record: Record, old: Recognition) -> Self:
        """Around a copy of the old encoder. The adapters are on the CPU."""
        facts = record.facts
        adapters = tuple(
            Adapter(
                Part(adapter["start"], tuple(adapter["shape"])),
                [
                    Map.kinds[kind](**record.group(f"adapters/{place}/{stage}"))
                    for stage, kind in enumerate(adapter["maps"])
                ],
            )
            for place, adapter in enumerate(facts["adapters"])
        )
        recognition = behind(adapters, old)
        for name in facts["layers"]:
            for key, tensor in record.group(f"layers/{name}").items():
                recognition.get_submodule(name).get_parameter(key).copy_(tensor)
        return cls(
            name=facts["name"],
            recognition=recognition,
            agreement=facts["agreement"],
            adapters=adapters,
            layers=tuple(facts["layers"]),
        )


def behind(adapters: Sequence[Adapter], old: Recognition) -> Recognition:
    """A frozen copy of the old encoder, with the adapters first."""
    return Agent(private_copy(old), prefilter=list(adapters)).recognition.freeze()
