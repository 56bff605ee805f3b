"""A detached process that keeps one server running for as long as any command uses it.

It runs as a script and imports only the standard library, so it is quick to start and small.
"""

import fcntl
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

RESTART_SECONDS = 1
STOP_SECONDS = 60


def supervise(
    launch: dict[str, Any], users_path: str, supervisor_lock: int, server_lock: int
) -> None:
    """Run the server, again if it dies, until nobody holds the users' lock."""
    users = os.open(users_path, os.O_RDWR)
    unused = threading.Event()

    def wait_for_last_user() -> None:
        # Held until this process ends, so that a newcomer waits for the shutdown to finish.
        fcntl.flock(users, fcntl.LOCK_EX)
        unused.set()

    threading.Thread(target=wait_for_last_user, daemon=True).start()
    status = run_once(launch, server_lock, unused)
    # A server that fails by itself at the first attempt would only fail again.
    while status <= 0 and not unused.wait(RESTART_SECONDS):
        run_once(launch, server_lock, unused)
    os.close(supervisor_lock)


def run_once(launch: dict[str, Any], server_lock: int, unused: threading.Event) -> int:
    """Run the server until it dies or is no longer used, and return its exit status."""
    server = subprocess.Popen(
        **launch, stdin=subprocess.DEVNULL, pass_fds=[server_lock], start_new_session=True
    )
    os.ftruncate(server_lock, 0)
    os.write(server_lock, str(server.pid).encode())
    while server.poll() is None:
        if unused.wait(0.2):
            server.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                server.wait(STOP_SECONDS)
            break
    with suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)  # whatever it left behind
    return server.wait()


if __name__ == "__main__":
    orders = json.load(sys.stdin)
    if os.fork() == 0:  # the command that started it may end first, and need not reap it
        supervise(**orders)
