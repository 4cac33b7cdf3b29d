"""The names of a network's outputs: those that `--outputs` takes, and those that owners use."""

import re
from collections.abc import Sequence

from regret._base.errors import InputError, unknown
from regret._base.names import one_or_many
from regret._readers import nests

NAMES = (
    *("logits", "probabilities", "q-values", "action", "mean", "tanh-mean", "log-std", "std"),
    *("alpha", "beta", "distribution", "value", "state", "-"),
)

# The first that matches a whole key holds.
_KEYS = {
    "q-values": r"qs?|q_?val(ue)?s?|action_values?",
    "value": r".*(value|critic|baseline).*|v|vf.*|v_?pred.*",
    "logits": r".*logits?|.*log_?(prob|pi|p)(s|abilities)?",
    "probabilities": r".*prob(s|ability|abilities)?",
    "log-std": r".*log_?(std|sigma|scale)s?",
    "std": r".*(std|stddev|sigma|scale)s?",
    "mean": r"(.*_)?(mean|mu|loc)s?(_.*)?",
    "action": r"(?!prev|last)(.*_)?act(ion)?s?",
    "alpha": r"alphas?",
    "beta": r"betas?",
    "-": r"(prev|last|aux).*|.*(entropy|feature|hidden|embedding|latent|state|loss|reward).*",
}


def output_names(given: str | Sequence[str] | None) -> list[str]:
    """From `--outputs`: one text with commas, or a list."""
    words = (word for each in one_or_many(given) for word in str(each).split(","))
    names = [word.strip().lower().replace("_", "-") or "-" for word in words]
    for name in names:
        if name not in NAMES:
            raise unknown("name in --outputs,", name, NAMES)
    return names


def roles_of(names: Sequence[str], output: object, label: str) -> list[str]:
    """A name for each leaf of an output. One name may stand for a whole nest, such as a state."""
    sizes = [len(nests.leaves(part)) for _, part in nests.parts(output) or [("", output)]]
    if len(names) == sum(sizes):
        return list(names)
    if len(names) == len(sizes):
        return [name for name, size in zip(names, sizes, strict=True) for _ in range(size)]
    raise InputError(
        f"--outputs has {len(names)} names, but {label} returns {outline(output)}. Name each in "
        "order, with - for any that does not matter."
    )


def role_of_key(key: str) -> str | None:
    return next((role for role, keys in _KEYS.items() if re.fullmatch(keys, key.lower())), None)


def outline(output: object) -> str:
    """For messages: each leaf's key and shape."""
    return ", ".join(
        f"{key} {list(leaf.shape) if hasattr(leaf, 'shape') else type(leaf).__name__}".strip()
        for key, leaf in nests.named_leaves(output)
    )
