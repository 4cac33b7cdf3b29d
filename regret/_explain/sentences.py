"""An explanation in words."""

from collections.abc import Sequence

from regret._base.types import Json
from regret._explain.layers import INPUT

_MOST_NAMED = 4


def sentences(facts: Json) -> Json:
    """`sentence` says what is lost and where, and `details` what became of the rest."""

    def having(status: str) -> list[Json]:
        return [each for each in facts["variables"] if each["status"] == status]

    def where(status: str) -> str:
        by_layer: dict[str, list[str]] = {}
        for each in having(status):
            by_layer.setdefault(each["layer"], []).append(each["variable"])
        return "; ".join(
            f"{_subject(by_layer[layer])} {status} "
            + ("in the input, before any layer" if layer == INPUT.name else f"at {layer}")
            for layer in facts["layers"]
            if layer in by_layer
        )

    def which(status: str) -> str:
        names = [each["variable"] for each in having(status)]
        return _subject(names) if names else ""

    lost, weakened, dropped = map(where, ("lost", "weakened", "dropped"))
    if not facts["variables"]:
        sentence = "No variable of the true state could be probed. Give explain some with --state."
    elif facts["shifted"]:
        sentence = f"{lost}." if lost else "No probed variable is lost to the shift."
    else:
        sentence, dropped = f"{dropped}." if dropped else "No probed variable is lost.", ""
    details = [
        weakened and f"{weakened}.",
        dropped and f"Shift or no shift, {dropped}.",
        (names := which("unclear")) and f"{names} harder to read, but within the intervals.",
        (names := which("recoded")) and f"{names} still in the features, but coded in a new way.",
        (names := which("kept")) and f"{names} kept.",
    ]
    if agreement := facts["agreement"]:
        details.append(
            f"The agent prefers the same action as in training at {agreement['mean']:.0%} of "
            f"moments, where chance gives {agreement['chance']:.0%}."
        )
    return {"sentence": sentence, "details": [*filter(None, details)]}


def unreadable(facts: Json) -> Json:
    """The same, where only the features were probed."""
    names = [each["variable"] for each in facts["variables"] if each["status"] == "unreadable"]
    kept = [each["variable"] for each in facts["variables"] if each["status"] == "kept"]
    sentence = f"{_subject(names)} not readable from the features." if names else ""
    details = [f"{_subject(kept)} readable."] if kept else []
    return {"sentence": sentence or "No probed variable is missing.", "details": details}


def listed(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    *first, last = names if len(names) <= most + 1 else [*names[:most], f"{len(names) - most} more"]
    return f"{', '.join(first)} and {last}" if first else last


def _subject(names: Sequence[str]) -> str:
    return f"{listed(names)} {'are' if len(names) > 1 else 'is'}"
