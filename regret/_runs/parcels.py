"""A job as bytes, for a worker in another process or on another machine."""

import sys

import cloudpickle

from regret._base.progress import Send
from regret._runs.fingerprint import is_users
from regret._runs.job import Call, failure


def pack(call: Call) -> bytes:
    """The worker imports users' modules by name. Lambdas and notebook classes travel whole."""
    return bytes(cloudpickle.dumps(call))


def pack_with_code(call: Call) -> bytes:
    """Users' modules travel too, for a worker that cannot import them."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in list(sys.modules.items())
        if getattr(module, "__name__", None) == name and name not in registered
        if vars(module).get("__file__") and is_users(module)
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return pack(call)
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def run_parcel(parcel: bytes, send: Send) -> None:
    """A worker's side of one job. It sends `unreadable` if it cannot unpack it."""
    try:
        call = cloudpickle.loads(parcel)
    except Exception as error:
        send("unreadable", failure(error))
    else:
        call.run(send)
