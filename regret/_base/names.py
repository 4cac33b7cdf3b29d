"""From the names users type to the objects they mean."""

import hashlib
import importlib
import re
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from regret._base.errors import InputError, describe, unknown
from regret._base.types import Json
from regret._base.written import parse_value


def parse_call(text: str) -> tuple[str, Json]:
    """Read `name` or `name:key=value,...`. Names may hold colons, and values commas."""
    found = re.search(r":(?=\s*\w+\s*=)", text)
    if found is None:
        return text.strip(), {}
    return text[: found.start()].strip(), parse_assignments(text[found.end() :])


def parse_assignments(*texts: str) -> Json:
    """Read `key=value,...` from each text. A value in quotes may hold anything."""
    found: Json = {}
    for part in (part for text in texts for part in _assignments(text)):
        key, equals, value = (each.strip() for each in part.partition("="))
        if not equals or not key:
            raise InputError(f"Expected key=value but found {part!r}.")
        if key in found:
            raise InputError(f"{key} is set twice in {' '.join(texts)}. Leave one out.")
        found[key] = parse_value(value)
    return found


def _assignments(text: str) -> Iterator[str]:
    start = 0
    for mark in re.finditer(r"""=\s*(["']).*?\1|,(?=\s*\w+\s*=)""", text):
        if mark[0] == ",":
            yield text[start : mark.start()]
            start = mark.end()
    yield text[start:]


def one_or_many(given: object) -> list[Any]:
    """Repeatable options take one value or a list."""
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def label_of(thing: object) -> str:
    """What to call an environment, a shift or a prefilter in results."""
    if isinstance(thing, str):
        return thing
    if isinstance(thing, partial):
        return label_of(thing.func)
    if isinstance(thing, Mapping) and all(
        callable(v) or isinstance(v, str) for v in thing.values()
    ):
        return " + ".join(f"{label_of(each)}:key={key}" for key, each in thing.items())
    return str(getattr(thing, "__name__", type(thing).__name__))


def plug_in(name: str) -> ModuleType:
    """`envs`, `prefilters`, `shifts` or `studies`, which import the core and are found by name."""
    return importlib.import_module(f"regret.{name}")


def load_attribute(name: str) -> Any:
    """Import `module:attribute` or `file.py:attribute`."""
    location, _, path = name.rpartition(":")
    if not location or not path:
        raise InputError(f"Expected module:name or file.py:name but found {name!r}.")
    found: object = load_module(location)
    for part in path.split("."):
        if not hasattr(found, part):
            public = [option for option in dir(found) if not option.startswith("_")]
            raise unknown(f"name in {location},", part, public)
        found = getattr(found, part)
    return found


def load_module(location: str) -> ModuleType:
    """Import a module or a `.py` file, looking in the working directory first."""
    _search_first(Path.cwd())
    try:
        if location.endswith(".py"):
            return _load_file(Path(location).expanduser().resolve())
        return importlib.import_module(location)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(
            f"Could not import {location!r} from {Path.cwd()} ({describe(error)}). Check the name, "
            'and keep a script\'s own work under `if __name__ == "__main__":`.'
        ) from error


def _search_first(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()


def _load_file(path: Path) -> ModuleType:
    if not path.is_file():
        siblings = [sibling.name for sibling in path.parent.glob("*.py")]
        raise unknown("file", path.name, siblings, f"Looked in {path.parent}.")
    source = path.read_bytes()
    # Named by content, so that an edited file is read again and two env.py files never clash.
    stem = re.sub(r"\W", "_", path.stem)
    name = f"{stem}_{hashlib.sha256(source).hexdigest()[:8]}"
    if name in sys.modules and sys.modules[name].__file__ == str(path):
        return sys.modules[name]
    _search_first(path.parent)
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    try:
        exec(compile(source, path, "exec"), module.__dict__)
    except BaseException:
        del sys.modules[name]
        raise
    cloudpickle.register_pickle_by_value(module)  # Workers cannot import it by that name.
    return module
