"""The RL Zoo's folders: ENV.zip, and beside it ENV/config.yml and ENV/vecnormalize.pkl."""

import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from regret._base.errors import InputError
from regret._readers import files

_STATISTICS = ("vecnormalize.pkl", "vec_normalize.pkl")  # In a run's folder, and on the hub.
_NOT_FINAL = re.compile(r"best_model|rl_model_\d+_steps")


@dataclass(frozen=True)
class Config:
    """What a Zoo configuration says about observations."""

    path: Path | None = None
    normalize: bool = False
    frames: int = 1
    wrappers: tuple[str, ...] = ()
    arguments: object = None
    """Those that the environment was built with."""

    def statistics(self) -> Path | None:
        if self.path is None or not self.normalize:
            return None
        places = [self.path.with_name(name) for name in _STATISTICS]
        saved = next((place for place in places if place.is_file()), None)
        if saved is None:
            raise InputError(
                f"{self.path} says normalize, but {places[0]} is missing, so the agent "
                "would see other numbers than in training. Put it back or pass it as --obs-stats."
            )
        return saved


def model_at(folder: Path) -> Path:
    """The final model of a run's folder, or the zip whose suffix was left for SB3 to add."""
    models = sorted(folder.glob("*.zip"))
    if not models and Path(f"{folder}.zip").is_file():
        return Path(f"{folder}.zip")
    final = [model for model in models if not _NOT_FINAL.fullmatch(model.stem)] or models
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


def config_beside(model: Path) -> Config:
    """The configuration of a model's run; an empty one for a zip that stands alone."""
    places = [model.with_suffix("") / "config.yml", model.with_name("config.yml")]
    if _NOT_FINAL.fullmatch(model.stem):
        places += sorted(model.parent.glob("*/config.yml"))
    path = next((place for place in places if place.is_file()), None)
    if path is None:
        return Config()
    with files.reading(path, "an RL Zoo configuration"):
        settings = dict(yaml.load(files.existing_file(path).read_bytes(), _Loader))
        wrappers = _names(settings.get("env_wrapper")) + _names(settings.get("vec_env_wrapper"))
        frames = int(settings.get("frame_stack") or 1)
        normalize = _scales_observations(settings.get("normalize"))
    return Config(path, normalize, frames, wrappers, settings.get("env_kwargs") or _arguments(path))


def statistics_near(model: Path) -> Path | None:
    """A file that looks like VecNormalize's, beside a zip that is not the Zoo's."""
    return next((p for p in sorted(model.parent.glob("*.pkl")) if "norm" in p.name.lower()), None)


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


def _arguments(config: Path) -> object:
    """The Zoo records those of the command line in a file of their own."""
    path = config.with_name("args.yml")
    if not path.is_file():
        return None
    with files.reading(path, "an RL Zoo list of arguments"):
        return dict(yaml.load(path.read_bytes(), _Loader) or {}).get("env_kwargs")


def _scales_observations(normalize: object) -> bool:
    """The Zoo takes a flag, a dictionary, or the Python source of one."""
    if isinstance(normalize, dict):
        return bool(normalize.get("norm_obs", True))
    if isinstance(normalize, str):
        return not re.search(r"norm_obs\W+False|^False$", normalize, re.IGNORECASE)
    return bool(normalize)


def _names(wrappers: object) -> tuple[str, ...]:
    """The Zoo takes one wrapper or a list, each a name or a name with arguments."""
    listed = wrappers if isinstance(wrappers, list) else [wrappers] if wrappers else []
    return tuple(str(next(iter(each)) if isinstance(each, dict) else each) for each in listed)
