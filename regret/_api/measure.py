"""The calls that measure. docs/options.md lists the options that they share."""

import math
import os
from collections.abc import Mapping
from typing import Any

from regret._api.result import Result
from regret._api.run import Row, run_many, run_one
from regret._base.errors import InputError
from regret._base.names import one_or_many
from regret._method.options import split_options
from regret._method.places import Places
from regret._method.plan import plans


def decompose(train: Any, test: Any = None, **options: Any) -> Any:
    """Split an agent's regret into the encoder's share and the head's.

    It trains an agent in `train`, or takes yours as `agent=`, freezes the encoder, and retrains
    the head in `test`. With no `test` and no `test_shift`, the split is made in `train`.

    Args:
        train: An environment's name, or a function with no arguments that builds one.
        test: The same, for the shifted environment.
        options: The command line's options, with underscores.

    Returns:
        A `Result`; with `cut="all"`, `Results` with a row for each cut.

    Raises:
        InputError: A mistake in the input, found before any training.
        RunError: A failure while running. Its `result` holds what did finish.
    """
    given, how = split_options(options)
    found = plans({**given, "train": train, "test": test}, Places())
    if given.get("cut") == "all" or len(found) > 1:
        return run_many([Row(plan) for plan in found], how)
    return run_one(found[0], how)


def recognition_regret(encoder: Any, env: Any, **options: Any) -> Any:
    """The regret of the best head that can be found for a frozen encoder, `R_rec`.

    Args:
        encoder: A module, a callable or anything `load_agent` takes. Give a list, or a dictionary
            by label, to rank several.
        env: An environment's name, or a function with no arguments that builds one.
        options: As for `decompose`; `shift` and `env_arg` change the environment.

    Returns:
        A `Result`; for several encoders or `cut="all"`, `Results`.
    """
    given, how = split_options(one_environment(options))
    several = isinstance(encoder, list | tuple) or _is_labelled(encoder)
    labelled = [(given.get("label"), each) for each in one_or_many(encoder)]
    if _is_labelled(encoder):
        labelled = list(encoder.items())
    if not labelled:
        raise InputError("Name at least one encoder, as in --encoder hf:facebook/dinov2-small.")
    places, rows = Places(), list[Row]()
    for label, each in labelled:
        named = {"encoder": each, "label": label}
        rows += map(Row, plans({**given, **named, "train": env}, places))
    if given.get("cut") == "all":
        return run_many(rows, how)
    return run_many(rows, how, order=_best_first) if several else run_one(rows[0].plan, how)


def one_environment(options: Mapping[str, Any]) -> dict[str, Any]:
    """Read `shift` and `env_arg` as the training environment's."""
    names = {"shift": "train_shift", "env_arg": "train_arg"}
    return {names.get(name, name): value for name, value in options.items()}


def _is_labelled(encoders: Any) -> bool:
    """A dictionary of encoders, as against a state dict."""
    return isinstance(encoders, Mapping) and all(
        callable(each) or isinstance(each, str | os.PathLike) or hasattr(each, "policy")
        for each in encoders.values()
    )


def _best_first(result: Result) -> float:
    value = result.summary.get("V_retrained", {}).get("mean")
    return math.inf if value is None else -value
