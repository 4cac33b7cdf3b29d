"""A job as bytes, for a worker in another process or on another machine."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import cloudpickle

from regret._base.progress import Send
from regret._runs.call import Call, failure
from regret._runs.ownership import users_modules
from regret._runs.reads import Reads
from regret._runs.survey import Variable


@dataclass
class Parcel:
    """A worker that imports a module afresh lacks whatever a script has set in it since."""

    call: Call
    digests: Mapping[Variable, str] = field(default_factory=dict)
    """What the job's code must find."""
    values: Mapping[Variable, object] = field(default_factory=dict)
    """What the worker is to set first."""

    @classmethod
    def checked(cls, call: Call, setting: Iterable[Variable] = ()) -> "Parcel":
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


def run_parcel(packed: bytes, send: Send, remembered: Reads) -> None:
    """A worker's side of a job. It may object: `unreadable`, or with the `different` variables."""
    try:
        parcel: Parcel = cloudpickle.loads(packed)
        different = parcel.differences()
    except Exception as error:
        return send("unreadable", failure(error))
    return send("different", different) if different else parcel.call.run(send, remembered)
