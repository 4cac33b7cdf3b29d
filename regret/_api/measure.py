"""The calls that measure. docs/options.md lists the options that they share."""

import math
import os
from collections.abc import Callable, Mapping
from typing import Literal, TypeGuard, TypeVar, Unpack, overload

from regret._api.default_env import plans_for
from regret._api.result import Result, Results
from regret._api.run import Row, run_many, run_one
from regret._base.errors import InputError
from regret._base.names import one_or_many
from regret._base.types import PathLike
from regret._method.planning.keywords import (
    DecomposeOptions,
    EncoderOptions,
    Environment,
    RecognitionOptions,
    RowOptions,
)
from regret._method.planning.options import Execution, Options, split_options
from regret._method.planning.probed import EnvCache

Encoder = TypeVar("Encoder")


@overload
def decompose(  # type: ignore[overload-overlap]  # No type means "any text but all".
    train: Environment | None = None,
    test: Environment | None = None,
    *,
    cut: Literal["all"],
    **options: Unpack[RowOptions],
) -> Results: ...
@overload
def decompose(
    train: Environment | None = None,
    test: Environment | None = None,
    *,
    cut: str | None = None,
    isolated: str | None = None,
    **options: Unpack[RowOptions],
) -> Result: ...
@overload
def decompose(
    train: Environment | None = None,
    test: Environment | None = None,
    **options: Unpack[DecomposeOptions],
) -> Result | Results: ...
def decompose(
    train: Environment | None = None,
    test: Environment | None = None,
    **options: Unpack[DecomposeOptions],
) -> Result | Results:
    """Split an agent's regret into the encoder's share and the head's.

    It trains an agent in `train`, or takes yours as `agent=`, freezes the encoder, and retrains
    the head in `test`. With no `test` and no `test_shift`, the split is made in `train`.

    Args:
        train: An environment's name, or a function with no arguments that builds one. An RL
            Zoo folder as `agent` names its own.
        test: The same, for the shifted environment.
        **options: The command line's options, with underscores.

    Returns:
        A `Result`; with `cut="all"` or several `isolated` encoders, `Results` with a row for each.

    Raises:
        InputError: A mistake in the input, found before any training.
        RunError: A failure while running. Its `result` holds what did finish.
    """
    given, how = split_options({**options, "train": train, "test": test})
    found = plans_for(given, EnvCache())
    _check_one_optimum(found[0].options)
    if given.get("cut") == "all" or len(found) > 1:
        return run_many([Row(plan) for plan in found], how)
    return run_one(found[0], how)


@overload
def recognition_regret(  # type: ignore[overload-overlap]
    encoder: object,
    env: Environment | None = None,
    *,
    cut: Literal["all"],
    **options: Unpack[EncoderOptions],
) -> Results: ...
@overload
def recognition_regret(  # type: ignore[overload-overlap]  # Nor "any object but a list".
    encoder: list[Encoder] | tuple[object, ...] | Mapping[str, Callable[..., object] | PathLike],
    env: Environment | None = None,
    **options: Unpack[RecognitionOptions],
) -> Results: ...
@overload
def recognition_regret(  # type: ignore[overload-overlap]
    encoder: Mapping[str, object],
    env: Environment | None = None,
    **options: Unpack[RecognitionOptions],
) -> Result | Results: ...
@overload
def recognition_regret(
    encoder: object, env: Environment | None = None, **options: Unpack[RecognitionOptions]
) -> Result: ...
def recognition_regret(
    encoder: object, env: Environment | None = None, **options: Unpack[RecognitionOptions]
) -> Result | Results:
    """The regret of the best head that can be found for a frozen encoder, `R_rec`.

    Args:
        encoder: A module, a callable or anything `load_agent` takes. Give a list, or a dictionary
            by label, to rank several.
        env: An environment's name, or a function with no arguments that builds one. By
            default, the one that the RL Zoo folder of the first encoder or the teacher names.
        **options: As for `decompose`; `shift` and `env_arg` change the environment. `teacher` is
            a good agent for the task, without which only RL can find a head.

    Returns:
        A `Result`; for several encoders or `cut="all"`, `Results`.
    """
    rows, how = encoder_rows(encoder, env, options)
    if options.get("cut") == "all":
        return run_many(rows, how)
    several = isinstance(encoder, list | tuple) or _is_labelled(encoder)
    return run_many(rows, how, order=_best_first) if several else run_one(rows[0].plan, how)


def encoder_rows(
    encoder: object, env: Environment | None, options: Mapping[str, object]
) -> tuple[list[Row], Execution]:
    given, how = split_options(one_environment(env, options))
    labelled = [(given.get("label"), each) for each in one_or_many(encoder)]
    if _is_labelled(encoder):
        if given.get("label") is not None:
            raise InputError("The dictionary's keys label the encoders, so leave out label=.")
        labelled = list(encoder.items())
    if not labelled:
        raise InputError("Name at least one encoder, as in --encoder hf:facebook/dinov2-small.")
    envs, rows = EnvCache(), list[Row]()
    for label, each in labelled:
        named = {**given, "encoder": each, "label": label}
        rows += map(Row, plans_for(named, envs, labelled[0][1]))
    _check_one_optimum(rows[0].plan.options)
    return rows, how


def one_environment(env: Environment | None, options: Mapping[str, object]) -> dict[str, object]:
    """Read `env`, `shift` and `env_arg` as the training environment's."""
    given = {name: value for name, value in {**options, "env": env}.items() if value is not None}
    for name, meant in {"env": "train", "shift": "train_shift", "env_arg": "train_arg"}.items():
        if name in given and meant in given:
            raise InputError(f"{meant}= would be ignored, since {name} is given. Leave one out.")
        if name in given:
            given[meant] = given.pop(name)
    return given


def _check_one_optimum(options: Options) -> None:
    """Not for a study, where both may be meant for other rows."""
    if not options.has_test and len({options.optimal, options.train_optimal} - {None}) > 1:
        raise InputError(
            "There is no test environment, so --optimal and --train-optimal are the same value, "
            "but they differ. Leave one out."
        )


def _is_labelled(encoders: object) -> TypeGuard[Mapping[str, object]]:
    """A dictionary of encoders, as against a state dict."""
    return isinstance(encoders, Mapping) and all(
        callable(each) or isinstance(each, str | os.PathLike) or hasattr(each, "policy")
        for each in encoders.values()
    )


def _best_first(result: Result) -> float:
    value = result.findings.estimate("V_retrained").mean
    return math.inf if value is None else -value
