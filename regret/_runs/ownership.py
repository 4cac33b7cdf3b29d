"""Whose code a module is: a user's, which counts line by line, or a library's, by its release."""

import csv
import functools
import hashlib
import importlib.metadata
import os
import site
import sys
import sysconfig
from pathlib import Path
from types import ModuleType

OWN_FOLDER = Path(__file__).parents[1]
# Libraries wherever they lie, since researchers often install these from a checkout.
KNOWN_LIBRARIES = {
    *("regret", "torch", "numpy", "scipy", "gymnasium"),
    *("skrl", "minigrid", "ale_py", "stable_baselines3", "transformers"),
}
_COMPUTE_NOTHING = {"_cli", "_report", "studies"}


@functools.cache
def is_users(module: ModuleType | None) -> bool:
    """False for regret, the standard library and installed packages."""
    if module is None:
        return True
    package = str(vars(module).get("__name__")).partition(".")[0]
    if package in KNOWN_LIBRARIES or package in sys.builtin_module_names:
        return False
    place = vars(module).get("__file__") or next(iter(vars(module).get("__path__", [])), None)
    if place is None:  # A notebook, or else a part of a compiled library.
        return package == module.__name__ and package not in sys.stdlib_module_names
    return package == "__main__" or not os.path.realpath(place).startswith(library_folders())


def users_modules() -> list[ModuleType]:
    """Those that were imported from a file."""
    return [
        module
        for name, module in list(sys.modules.items())
        if isinstance(module, ModuleType) and is_users(module)
        if module.__name__ == name and vars(module).get("__file__")
    ]


@functools.cache
def own_code() -> str:
    """A hash of every file of regret, but for those that only show or declare things."""
    digest = hashlib.sha256()
    for folder, inner, files in os.walk(OWN_FOLDER, followlinks=True):
        inner[:] = sorted(set(inner) - _COMPUTE_NOTHING)
        for path in (Path(folder, name) for name in sorted(files) if name.endswith(".py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


@functools.cache
def library_folders() -> tuple[str, ...]:
    paths = sysconfig.get_paths()
    folders = [paths["stdlib"], paths["purelib"], paths["platlib"], *site.getsitepackages()]
    folders += [f for f in sys.path if Path(f).name in ("site-packages", "dist-packages")]
    return tuple(os.path.realpath(f) + os.sep for f in [*folders, site.getusersitepackages()])


@functools.cache
def release(module: ModuleType) -> str:
    """With its source, for packages that state no version or change without one."""
    name, file = module.__name__.partition(".")[0], Path(vars(module).get("__file__") or "")
    version = vars(sys.modules.get(name, module)).get("__version__")
    source = file.read_bytes() if file.suffix == ".py" and file.is_file() else b""
    digest = hashlib.sha256(source + _installed_from_source().get(name, b""))
    return f"{module.__name__} {version} {digest.hexdigest()}"


@functools.cache
def installed_version(package: str) -> str | None:
    """Found without importing it."""
    try:
        return importlib.metadata.version(package)
    except (importlib.metadata.PackageNotFoundError, ValueError):
        return None


@functools.cache
def _installed_from_source() -> dict[str, bytes]:
    """The installer's hashes of each package that came from a folder or a repository.

    Its author edits and reinstalls such a package under one version.
    """
    hashes: dict[str, bytes] = {}
    for folder in sorted(set(library_folders())):
        for origin in sorted(Path(folder).glob("*.dist-info/direct_url.json")):
            if (record := origin.with_name("RECORD")).is_file():
                for row in sorted(filter(None, csv.reader(record.read_text("utf-8").splitlines()))):
                    name = row[0].partition("/")[0].removesuffix(".py")
                    hashes[name] = hashes.get(name, b"") + row[1].encode()
    hashes.pop("regret", None)  # `own_code` knows better which of its files count.
    return hashes
