"""Workers are copies of the command where that is safe, and give the same numbers."""

import json
import subprocess
import sys

import pytest
from runs.helpers import TOYS, numbers, python
from runs.toys import TINY

import regret

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")

SCRIPT = f"""
import os
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
import json, socket, sys, threading, regret, torch
from regret._runs.forking import can_fork

forks, safe = [], {{}}
os.register_at_fork(before=lambda: forks.append(1))
regret.decompose({f"{TOYS}:Signs"!r}, {f"{TOYS}:flipped"!r}, workers=2, out="run", **{TINY})
with open("log.txt", "w"):
    safe["a log"] = can_fork()
with open("log.txt"):
    safe["a file being read"] = can_fork()
with socket.socket():
    safe["a socket"] = can_fork()
torch.cuda._initialized = True
safe["CUDA"] = can_fork()
torch.cuda._initialized = False
threading.Thread(target=threading.Event().wait, daemon=True).start()
safe["a thread"] = can_fork()
print(json.dumps({{"forks": len(forks), "safe": [name for name in safe if safe[name]]}}))
"""


def test_forked_workers_give_the_serial_numbers(tmp_path, undisturbed):
    said, _ = python("-c", SCRIPT, cwd=tmp_path, stdout=subprocess.PIPE).communicate()
    assert json.loads(said) == {"forks": 2, "safe": ["a log"]}
    assert numbers(regret.load_result(tmp_path / "run")) == numbers(undisturbed)
