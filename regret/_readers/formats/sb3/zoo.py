"""The RL Zoo's folders.

A run's holds ENV.zip, with config.yml, args.yml and vecnormalize.pkl in ENV/. A model hub's holds
ALGO-ENV.zip, with config.yml, args.yml, env_kwargs.yml and vec_normalize.pkl beside it.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from regret._base.errors import InputError
from regret._base.types import Json
from regret._readers import files
from regret._readers.formats.sb3.wrappers import ATARI, Wrapper

_STATISTICS = ("vecnormalize.pkl", "vec_normalize.pkl")
_CHECKPOINT = re.compile(r"(.+)_(\d+_steps)")
_ALGORITHM = r"(?i:(?:a2c|ars|crossq|ddpg|dqn|ppo|ppo_lstm|qrdqn|sac|td3|tqc|trpo)[-_])?"
_ID = re.compile(_ALGORITHM + r"(.+-v\d+)(?:_\d+)?")
_SAMPLED = re.compile(r"^(ALE/|MiniGrid-|BabyAI-)|(NoFrameskip|Deterministic|-ram)-v\d")
_NO_VELOCITIES = Wrapper("rl_zoo3.wrappers.MaskVelocityWrapper")


@dataclass(frozen=True)
class Config:
    """What a Zoo run's files say about its environment."""

    path: Path | None = None
    env: str | None = None
    arguments: Json = field(default_factory=dict)
    """Those that the environment was built with."""
    wrappers: tuple[Wrapper, ...] = ()
    normalize: bool = False
    frames: int = 1

    @property
    def samples(self) -> bool:
        """The Zoo evaluates with sampled actions in Atari and Minigrid, and else greedily."""
        atari = any(each.name == ATARI for each in self.wrappers)
        return self.path is not None and (atari or bool(_SAMPLED.search(self.env or "")))


def model_at(folder: Path) -> Path:
    """The final model of a run's folder, or the zip whose suffix was left for SB3 to add."""
    models = sorted(folder.glob("*.zip"))
    if not models and Path(f"{folder}.zip").is_file():
        return Path(f"{folder}.zip")
    models = [model for model in models if model.stem != "train_eval_metrics"]
    final = [model for model in models if is_final(model)] or models
    if len(final) == 1:
        return final[0]
    found = final or sorted({model.parent for model in folder.glob("*/*.zip")})
    if found:
        raise InputError(
            f"{folder} is not one agent. Name one of {', '.join(map(str, found[:8]))}."
        )
    raise InputError(
        f"The folder {folder} holds neither a Stable-Baselines3 zip nor a Hugging Face "
        "config.json. Name the agent's file."
    )


def is_final(model: Path) -> bool:
    return model.stem != "best_model" and not _CHECKPOINT.fullmatch(model.stem)


def config_beside(model: Path) -> Config:
    """The configuration of a model's run; for a zip that stands alone, only what its name says."""
    path = _config_file(model)
    if path is None:
        return Config(env=_id_in(model.stem))
    settings, command = _read(files.existing_file(path)), _read(path.with_name("args.yml"))
    with files.reading(path, "an RL Zoo configuration"):
        env = command.get("env") or _id_in(model.stem) or _id_in(path.parent.name)
        listed = _wrappers(settings.get("env_wrapper")) + _wrappers(settings.get("vec_env_wrapper"))
        if env and "NoVel-" in env:  # The Zoo registers these itself.
            env, listed = env.replace("NoVel-", "-"), (_NO_VELOCITIES, *listed)
        arguments = {
            **(settings.get("env_kwargs") or {}),
            **_read(path.with_name("env_kwargs.yml")),
            **(command.get("env_kwargs") or {}),
        }
        arguments.pop("render_mode", None)
        normalize = _scales_observations(settings.get("normalize"))
        return Config(
            path, env, arguments, listed, normalize, int(settings.get("frame_stack") or 1)
        )


def statistics_of(model: Path, config: Config) -> tuple[Path | None, list[str]]:
    """The statistics that were saved for this model, and warnings about them."""
    if step := _CHECKPOINT.fullmatch(model.stem):  # CheckpointCallback saves them at each step.
        own = model.with_name(f"{step[1]}_vecnormalize_{step[2]}.pkl")
        if own.is_file():
            return own, []
    if config.path is None or not config.normalize:
        return None, []
    paths = [config.path.with_name(name) for name in _STATISTICS]
    saved = next((path for path in paths if path.is_file()), None)
    if saved is None:
        raise InputError(
            f"{config.path} says normalize, but {paths[0]} is missing, so the agent "
            "would see other numbers than in training. Put it back or pass it as --obs-stats."
        )
    if is_final(model):
        return saved, []
    return saved, [
        f"{model.name} has no observation statistics of its own, so it gets the run's last, from "
        f"{saved.name}. If they moved after it was saved, it earns less than it did then."
    ]


def _config_file(model: Path) -> Path | None:
    for path in (model.with_suffix("") / "config.yml", model.with_name("config.yml")):
        if path.is_file():
            return path
    found = sorted(model.parent.glob("*/config.yml"))
    if not re.fullmatch(r"best_model|rl_model_\d+_steps", model.stem):
        # It or its folder was renamed, unless that folder is another zip's, or not the Zoo's.
        found = [
            path
            for path in found
            if not Path(f"{path.parent}.zip").exists() and not any(path.parent.glob("*.zip"))
            if any(path.with_name(name).is_file() for name in ("args.yml", *_STATISTICS))
        ]
    if len(found) > 1:
        raise InputError(
            f"{model.name} could belong with {' or '.join(map(str, found[:4]))}. Give its folder "
            f"of settings and statistics the zip's name, {model.stem}."
        )
    return found[0] if found else None


def _id_in(name: str) -> str | None:
    return found[1] if (found := _ID.fullmatch(name)) else None


class _Loader(yaml.SafeLoader):
    """Reads Python's tags as the plain data inside them."""

    def untagged(self, tag: str, node: yaml.Node) -> object:
        if isinstance(node, yaml.MappingNode):
            return self.construct_mapping(node, deep=True)
        if not isinstance(node, yaml.SequenceNode):
            return node.value or tag.removeprefix("name:")
        items = self.construct_sequence(node, deep=True)
        return dict(*items) if tag.endswith("collections.OrderedDict") else items


_Loader.add_multi_constructor("tag:yaml.org,2002:python/", _Loader.untagged)


def _read(path: Path) -> Json:
    if not path.is_file():
        return {}
    with files.reading(path, "an RL Zoo configuration"):
        return dict(yaml.load(path.read_bytes(), _Loader) or {})


def _scales_observations(normalize: object) -> bool:
    """The Zoo takes a flag, a dictionary, or the Python source of one."""
    if isinstance(normalize, dict):
        return bool(normalize.get("norm_obs", True))
    if isinstance(normalize, str):
        return not re.search(r"norm_obs\W+False|^False$", normalize, re.IGNORECASE)
    return bool(normalize)


def _wrappers(given: object) -> tuple[Wrapper, ...]:
    """The Zoo takes one wrapper or a list, each a name or a name with arguments."""
    listed = given if isinstance(given, list) else [given] if given else []
    named = (each if isinstance(each, dict) else {each: None} for each in listed)
    return tuple(Wrapper(str(k), dict(v or {})) for each in named for k, v in each.items())
