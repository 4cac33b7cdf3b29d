"""The names that programs may rely on. A line can join public.txt, but never leave it."""

import inspect
from pathlib import Path

import typer.main

import regret
from regret._cli import app
from regret._method.options import Execution, Options, names

LISTED = set(Path(__file__).with_name("public.txt").read_text().splitlines())
MODULES = (regret, regret.envs, regret.objectives, regret.prefilters, regret.shifts)


def arguments(name, function):
    """Each with its position, where a caller can rely on that."""
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind is each.KEYWORD_ONLY:
            yield f"{name}({each.name}=)"
        elif each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"{name}({place}: {each.name})"


def python_names():
    for module in MODULES:
        for short in module.__all__:
            name, value = f"{module.__name__}.{short}", getattr(module, short)
            yield name
            if inspect.isfunction(value):
                yield from arguments(name, value)
            elif inspect.isclass(value):
                yield from class_names(name, value)
    yield from (f"option {name}" for name in names(Options) + names(Execution))


def class_names(name, cls):
    if not issubclass(cls, Exception | regret.Result | regret.Results):  # Users never build these.
        yield from arguments(name, cls)
    if cls.__name__ in regret.__all__:  # The others' methods are Gymnasium's and torch's.
        ours = [base for base in cls.__mro__ if base.__module__.startswith("regret")]
        fields = getattr(cls, "__dataclass_fields__", ())
        for member in {key for base in ours for key in vars(base) if key[0] != "_"} - {*fields}:
            yield f"{name}.{member}"
            if inspect.isfunction(method := getattr(cls, member)):
                yield from arguments(f"{name}.{member}", method.__get__(cls))


def flags():
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"regret {name} {flag}" for each in command.params for flag in each.opts)


def test_nothing_public_is_lost():
    assert LISTED - {*python_names(), *flags()} == set()


def test_nothing_becomes_public_by_accident():
    assert {*python_names(), *flags()} - LISTED == set()
