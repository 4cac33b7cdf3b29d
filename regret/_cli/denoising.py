"""`regret denoising`."""

from typing import Any

from regret._agents import denoising_factor
from regret._errors import InputError
from regret._method.options import parse_count
from regret._version import FORMAT


def factors(options: dict[str, Any]) -> dict[str, Any]:
    """A row for each encoder. The first row's factors also stand at the top."""
    sources = [*filter(None, [options.pop("agent", None)]), *options.pop("encoder", [])]
    if not sources:
        raise InputError("Name what to measure with --agent or --encoder.")
    env, episodes = options.pop("env", None), parse_count("--episodes", options.pop("episodes", 10))
    other = {name: options.pop(name) for name in list(options) if name.startswith("test")}

    def factor(source: str, **more: Any) -> float:
        return denoising_factor(source, env, episodes=episodes, **options, **more)

    rows = [
        {"encoder": each, "DF": factor(each), "DF_ood": factor(each, **other) if other else None}
        for each in sources
    ]
    return {"format": FORMAT, "DF": rows[0]["DF"], "DF_ood": rows[0]["DF_ood"], "rows": rows}
