"""The observation statistics of a user's module: those passed, or those saved with its weights."""

import ast
import inspect
import math
from collections.abc import Mapping

from torch import nn

from regret._base.errors import InputError
from regret._environments.normalisers import normaliser_of
from regret._readers import statistics
from regret._readers.layers import FixedScaler
from regret._readers.policy import Policy
from regret._readers.request import Request

_NORMALISERS = {"NormalizeObservation", "VecNormalize"}
_WAIVE = "If it was trained on raw observations, pass --obs-stats none."


def with_statistics(policy: Policy, request: Request) -> Policy:
    """With those of --obs-stats, if there are any."""
    if request.obs_stats is not None and (
        found := statistics.read_statistics(request.obs_stats, trust_pickle=request.trust_pickle)
    ):
        _apply(policy, found, request)
    return policy


def find_statistics(
    policy: Policy, kind: type, used: Mapping[str, object], request: Request
) -> None:
    """Apply those in the checkpoint, and refuse an agent whose statistics are missing.

    Args:
        kind: The network's class.
        used: The part of the checkpoint that is the network's own state.
    """
    normaliser = None if request.built is None else normaliser_of(request.built)
    if request.obs_stats is not None or (normaliser and normaliser.has_statistics):
        return
    found = statistics.beside_weights(request.checkpoint, used)
    if len(found) == 1 and _fits(scaler := next(iter(found.values())), request):
        _apply(policy, scaler, request)
        clipped = math.isfinite(scaler.clip)
        policy.notes.append(
            f"The statistics {next(iter(found))} beside the weights are applied"
            f"{'.' if clipped else ', with no clipping. To clip, pass them as --obs-stats.'}"
        )
    elif found:
        why = "any may be the actor's" if len(found) > 1 else "they have another shape"
        raise InputError(
            f"The weights of {policy.label} come with the statistics {', '.join(found)}, but "
            f"{why}. Pass its own as --obs-stats, in an .npz file with mean and var. {_WAIVE}"
        )
    elif used and normaliser is None and (named := _NORMALISERS & _names_in_script(kind)):
        raise InputError(
            f"The script of {policy.label} uses {min(named)}, whose statistics are not among the "
            "weights, and without them it is another agent. Save its obs_rms as an .npz file with "
            f"mean, var and clip, and pass that as --obs-stats. {_WAIVE}"
        )


def _apply(policy: Policy, found: statistics.Statistics, request: Request) -> None:
    if isinstance(found, FixedScaler):
        if not _fits(found, request):
            raise InputError(
                f"The statistics have the shape {tuple(found.mean.shape)} but the observations "
                f"are {request.spaces[0]}. Pass this agent's own as --obs-stats."
            )
        scaler: nn.Module = found
    elif request.layout is None:
        raise InputError(
            f"The statistics are of the entries {', '.join(found)}. Name an environment that "
            "shows those."
        )
    else:
        scaler = statistics.per_entry(found, request.layout)
    policy.scaler = nn.Sequential(scaler, policy.scaler)
    policy.preprocessing.insert(0, statistics.sentence(found))


def _fits(scaler: FixedScaler, request: Request) -> bool:
    shape, seen = tuple(scaler.mean.shape), request.spaces[0]
    return seen is None or shape in ((), seen.shape, (1, *(seen.shape or ())))


def _names_in_script(kind: type) -> set[str]:
    """Those that the code in a class's file uses."""
    own = [each for each in vars(kind).values() if inspect.isfunction(each)]
    try:
        nodes = list(ast.walk(ast.parse("".join(inspect.findsource(own[0])[0]))))
    except (IndexError, OSError, SyntaxError):  # It has no file, or that has changed.
        return set()
    return {getattr(node, "attr", None) or getattr(node, "id", "") for node in nodes}
