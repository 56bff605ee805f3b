"""One process of a long run, with a database of its own. Both go when the run ends."""

import gc
import logging
import signal
from contextlib import ExitStack, nullcontext
from multiprocessing.util import Finalize

from tests.databases import new_database
from tests.privacy.faults import FAULTS
from tests.privacy.machine import Machine

SECRET_KEY = "a-secret-key-for-this-run-only"

_stack, _machines = ExitStack(), []


def start(server_url):
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the run lets a story end
    logging.root.setLevel(logging.ERROR)
    _, url = _stack.enter_context(new_database(server_url))
    _machines.append(_stack.enter_context(Machine(url, SECRET_KEY)))
    Finalize(None, _stack.close, exitpriority=0)
    gc.freeze()


def tell(seed, scenes, fault):
    with FAULTS[fault]() if fault else nullcontext():
        return _machines[0].tell(seed, scenes)
