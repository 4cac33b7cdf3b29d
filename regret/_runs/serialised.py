"""A job as bytes, for a worker in another process or on another machine."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import cloudpickle

from regret._runs.call import Call, Send
from regret._runs.inputs.reads import Reads
from regret._runs.inputs.survey import Variable
from regret._runs.messages import Failed
from regret._runs.ownership import users_modules


@dataclass
class Unloadable:
    """The worker could not unpickle the job."""

    failed: Failed

    def __str__(self) -> str:
        return f"A worker cannot load your code ({self.failed.message})"


@dataclass
class Mismatch:
    """The worker's modules hold other values or code than the caller's."""

    variables: list[Variable]

    def __str__(self) -> str:
        return f"A worker finds another {self.variables[0]} than this process has"


Refusal = Unloadable | Mismatch


@dataclass
class SerialisedJob:
    """A worker that imports a module afresh lacks whatever a script has set in it since."""

    call: Call
    digests: Mapping[Variable, str] = field(default_factory=dict)
    """What the job's code must find."""
    values: Mapping[Variable, object] = field(default_factory=dict)
    """What the worker is to set first."""

    @classmethod
    def checked(cls, call: Call, setting: Iterable[Variable] = ()) -> "SerialisedJob":
        whole = cloudpickle.list_registry_pickle_by_value()
        digests = {
            variable: digest
            for variable in call.survey().reached
            if variable.module in sys.modules and variable.module not in ("__main__", *whole)
            if (digest := variable.digest())
        }
        return cls(call, digests, {variable: variable.value() for variable in setting})

    def pack(self) -> bytes:
        """The worker imports users' modules by name. Lambdas and notebook classes travel whole."""
        return bytes(cloudpickle.dumps(self))

    def pack_with_code(self) -> bytes:
        """Users' modules travel too, for a worker that cannot import them."""
        whole = cloudpickle.list_registry_pickle_by_value()
        modules = [module for module in users_modules() if module.__name__ not in whole]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return self.pack()
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)

    def differences(self) -> list[Variable]:
        """In the worker, once it has set the values. Code that came by name may still differ."""
        different = []
        for variable, digest in self.digests.items():
            with suppress(ImportError):  # Such a module has travelled whole.
                if variable in self.values:
                    variable.assign(value := self.values[variable])
                    if not callable(value):
                        continue
                if variable.digest() != digest:
                    different.append(variable)
        return different


def run_serialised(packed: bytes, send: Send, remembered: Reads) -> Refusal | None:
    """Run a job in a worker, or say why it would not be the same job there."""
    try:
        job: SerialisedJob = cloudpickle.loads(packed)
        different = job.differences()
    except Exception as error:
        return Unloadable(Failed.of(error))
    if different:
        return Mismatch(different)
    job.call.run(send, remembered)
    return None
