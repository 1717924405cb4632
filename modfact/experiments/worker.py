"""A local worker process. It reads jobs from standard input and answers on standard output."""

import os
import pickle
import queue
import sys
import threading
import time
from collections.abc import Callable
from typing import IO, Any

PROGRESS_SECONDS = 0.2


def send(stream: IO[bytes], message: Any) -> None:
    """Write one message to the process at the other end of a private pipe."""
    pickle.dump(message, stream)
    stream.flush()


def relay(stream: IO[bytes], deliver: Callable[[Any], None], at_end: Callable[[], None]) -> None:
    """Hand on each message from `stream` in a thread, until its writer is gone."""

    def listen() -> None:
        try:
            with stream:
                while True:
                    deliver(pickle.load(stream))
        except EOFError, OSError, pickle.UnpicklingError:
            pass
        finally:
            at_end()

    threading.Thread(target=listen, daemon=True).start()


def throttled(report: Callable[[int], None], seconds: float) -> Callable[[int], None]:
    """`report`, called at most once in `seconds`."""
    last = -seconds

    def maybe(steps: int) -> None:
        nonlocal last
        if time.monotonic() - last >= seconds:
            last = time.monotonic()
            report(steps)

    return maybe


def main() -> None:
    """Run jobs until the parent closes the pipe or dies."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # What a user's environment prints or reads must not touch the pipes.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    # However the parent ends, the pipe closes, so no worker outlives it.
    relay(requests, inbox.put, at_end=lambda: os._exit(0))

    from modfact.experiments.jobs import run_job

    def reply(kind: str, value: Any) -> None:
        try:
            send(replies, (kind, value))
        except BrokenPipeError:
            os._exit(0)

    while True:
        packed, folder = inbox.get()
        on_progress = throttled(lambda steps: reply("progress", steps), PROGRESS_SECONDS)
        try:
            answer: tuple[str, Any] = "done", run_job(pickle.loads(packed), folder, on_progress)
        except OSError as error:
            answer = "stop", error
        sys.stdout.flush()
        reply(*answer)
