"""`regret denoising`."""

from regret._api.inspection import factor_of
from regret._base.errors import InputError
from regret._base.types import Json
from regret._base.version import FORMAT


def factors(options: Json) -> Json:
    """A row for each encoder. The first row's factors also stand at the top."""
    sources = [(each, True) for each in options.pop("encoder", [])]
    if "agent" in options:
        sources.insert(0, (options.pop("agent"), False))
    if not sources:
        raise InputError("Name what to measure with --agent or --encoder.")
    env, episodes = options.pop("env", None), options.pop("episodes", 10)
    other = {name: options.pop(name) for name in list(options) if name.startswith("test")}
    warnings: dict[str, None] = {}

    def factor(source: str, encoder_only: bool, given: Json) -> float:
        value, doubts = factor_of(source, env, episodes, given, encoder_only=encoder_only)
        warnings.update(dict.fromkeys(doubts))
        return value

    def row(source: str, encoder_only: bool) -> Json:
        ood = factor(source, encoder_only, options | other) if other else None
        return {"encoder": source, "DF": factor(source, encoder_only, options), "DF_ood": ood}

    rows = [row(*each) for each in sources]
    first = {name: rows[0][name] for name in ("DF", "DF_ood")}
    return {"format": FORMAT, **first, "rows": rows, "warnings": list(warnings)}
