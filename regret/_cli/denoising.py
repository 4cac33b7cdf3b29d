"""`regret denoising`."""

from functools import partial
from typing import Any

from regret._api.look import assumptions, factor_of
from regret._base.errors import InputError
from regret._base.version import FORMAT
from regret._method.options import parse_count


def factors(options: dict[str, Any]) -> dict[str, Any]:
    """A row for each encoder. The first row's factors also stand at the top."""
    sources = [(each, True) for each in options.pop("encoder", [])]
    if "agent" in options:
        sources.insert(0, (options.pop("agent"), False))
    if not sources:
        raise InputError("Name what to measure with --agent or --encoder.")
    env, episodes = options.pop("env", None), parse_count("--episodes", options.pop("episodes", 10))
    other = {name: options.pop(name) for name in list(options) if name.startswith("test")}

    def row(source: str, encoder_only: bool) -> dict[str, Any]:
        factor = partial(factor_of, source, env, episodes=episodes, encoder_only=encoder_only)
        ood = factor(**options, **other) if other else None
        return {"encoder": source, "DF": factor(**options), "DF_ood": ood}

    rows = [row(*each) for each in sources]
    first = {name: rows[0][name] for name in ("DF", "DF_ood")}
    warnings = assumptions(sources[0][0], env, options)
    return {"format": FORMAT, **first, "rows": rows, "warnings": warnings}
