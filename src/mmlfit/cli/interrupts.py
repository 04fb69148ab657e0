"""Make Ctrl-C prompt, whatever the command is doing."""

import os
import signal
import socket
import sys
import threading
import time

INTERRUPTED = 130
UNWINDING_SECONDS = 0.7
"""Seconds in which KeyboardInterrupt can unwind, stop workers and remove unfinished files."""


def insist_on_interrupts() -> None:
    """Compiled code and blocked reads do not notice KeyboardInterrupt, so a thread watches too."""
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.set_wakeup_fd(sender.detach())
    threading.Thread(target=_watch, args=[receiver], daemon=True).start()


def _watch(receiver: socket.socket) -> None:
    while receiver.recv(1)[0] != signal.SIGINT:
        pass
    time.sleep(UNWINDING_SECONDS)
    if multiprocessing := sys.modules.get("multiprocessing"):
        for worker in multiprocessing.active_children():
            worker.terminate()
    if os.isatty(2):
        os.write(2, b"\x1b[?25h\n")  # A progress bar hides the cursor.
    os._exit(INTERRUPTED)
