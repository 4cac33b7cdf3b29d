"""Finding a study by name or by path."""

import pkgutil
from types import ModuleType

from regret._api.study import Study
from regret._base.errors import InputError, unknown
from regret._base.names import load_attribute, load_module, plug_in


def built_in_studies() -> dict[str, str]:
    """The module of each name."""
    package = plug_in("studies")
    return {
        module.name.replace("_", "-"): f"{package.__name__}.{module.name}"
        for module in pkgutil.iter_modules(package.__path__)
        if not module.name.startswith("_") and module.name != "results"
    }


def find_study(name: str) -> Study:
    known = built_in_studies()
    if (spelling := name.lower().replace("_", "-")) in known:
        return _only_study(load_module(known[spelling]), name)
    if name.endswith(".py"):
        return _only_study(load_module(name), name)
    if ":" not in name:
        raise unknown("study", name, known, "Your own is named file.py or file.py:name.")
    if not isinstance(found := load_attribute(name), Study):
        raise InputError(f"{name} is a {type(found).__name__}, not a regret.Study.")
    return found


def _only_study(module: ModuleType, name: str) -> Study:
    found = {key: value for key, value in vars(module).items() if isinstance(value, Study)}
    if "STUDY" in found or len(found) == 1:
        return found.get("STUDY", next(iter(found.values())))
    if found:
        raise InputError(
            f"{name} declares {', '.join(found)}. Name one, as in {name}:{min(found)}."
        )
    raise InputError(f"{name} declares no study. Add a line like STUDY = regret.Study(...).")
