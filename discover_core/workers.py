"""Sharing long tasks among workers, which are threads or processes, so that all cores are busy to the end.

A task is `function(item, threads)`. It calls `threads()` before each of its steps to learn how many threads it may use:
usually one, and more once there are fewer tasks left than cores. Both kinds of worker give (the item's index, result)
as each task ends, and rest after their present tasks while the caller has a result.

The processes are not an executor's, since those cannot be stopped in the middle of a task or pass on their messages,
and hang if one is killed while it sends a result. Here each has a pipe of its own, and shares nothing else.
"""

import logging
import os
import pickle
import signal
import threading
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager, suppress
from itertools import islice
from multiprocessing import connection, resource_tracker
from typing import Any, TypeVar

from discover_core.work import WORKER_DIED, exit_with_parent, postpone_garbage_collection

T = TypeVar("T")
R = TypeVar("R")
Threads = Callable[[], int]

_LOG = logging.getLogger("discover_core")


def _share(cores: int, tasks: int) -> int:
    return -(-cores // max(tasks, 1))


def in_worker_threads(
    function: Callable[[T, Threads], R], items: Sequence[T], workers: int, cores: int
) -> Generator[tuple[int, R], None, None]:
    """Run the tasks in so many threads. If the caller stops, or a task fails, the others end at their next step."""
    if min(workers, len(items)) <= 1:
        yield from enumerate(function(item, lambda: cores) for item in items)
        return
    waiting, running, left = enumerate(items), dict[futures.Future[R], int](), len(items)

    def threads() -> int:
        if not left:
            raise futures.CancelledError
        return _share(cores, min(workers, left))

    with futures.ThreadPoolExecutor(workers) as pool:
        try:
            while left:
                running |= {
                    pool.submit(function, one, threads): at for at, one in islice(waiting, workers - len(running))
                }
                done = min(futures.wait(running, return_when=futures.FIRST_COMPLETED).done, key=running.__getitem__)
                left -= 1
                yield running.pop(done), done.result()
        finally:
            left = 0


class _Forwarder(logging.Handler):
    """Sends a worker's log to its parent."""

    def __init__(self, send: Callable[[str, object], None]) -> None:
        super().__init__()
        self.send = send

    def emit(self, record: logging.LogRecord) -> None:
        self.send("log", (record.name, record.levelno, record.getMessage()))


def _serve(pipe: connection.Connection, parent: int, level: int) -> None:
    """A worker process. It receives the function, and then tasks and its changing share of the cores."""
    signal.signal(signal.SIGINT, lambda *_: None)  # Not SIG_IGN, which the programs that it starts would inherit.
    _mask_interrupts(block=False)
    exit_with_parent(parent)
    postpone_garbage_collection()
    sending, function, share = threading.Lock(), None, 1

    def send(kind: str, content: object) -> None:
        with sending:
            pipe.send((kind, content))

    def threads() -> int:
        nonlocal share
        while pipe.poll():
            share = pipe.recv()
        return share

    _LOG.addHandler(_Forwarder(send))
    _LOG.setLevel(level)
    with suppress(EOFError, OSError):  # The parent is gone.
        pickled = pipe.recv_bytes()
        while True:
            if isinstance(message := pipe.recv(), int):
                share = message
                continue
            try:
                function = function or pickle.loads(pickled)
                send("result", function(message[0], threads))
            except Exception as error:
                error.add_note(f"In a worker process:\n{traceback.format_exc()}")
                send("error", error)
    os._exit(1)


def _mask_interrupts(*, block: bool) -> None:
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK if block else signal.SIG_UNBLOCK, [signal.SIGINT])


@contextmanager
def _started(count: int) -> Iterator[list[Any]]:
    """The pipes to so many new processes, which are killed at the end. Workers write no results, so nothing is lost."""
    from loky.backend import get_context  # Unlike multiprocessing, it does not run the user's script again.
    from loky.backend import resource_tracker as loky_tracker

    context, processes, pipes = get_context("loky"), list[Any](), []
    if os.name == "posix":
        for tracker in (resource_tracker, loky_tracker):
            tracker.ensure_running()  # Starting these later would undo the mask.
    try:
        _mask_interrupts(block=True)  # Or a Ctrl-C while they start would print each one's traceback.
        try:
            for _ in range(count):
                ours, theirs = context.Pipe()
                process = context.Process(
                    target=_serve, args=(theirs, os.getpid(), _LOG.getEffectiveLevel()), daemon=True
                )
                process.start()
                theirs.close()
                processes.append(process)
                pipes.append(ours)
        finally:
            _mask_interrupts(block=False)
        yield pipes
    finally:
        for process in processes:
            process.terminate()
        for process, pipe in zip(processes, pipes, strict=False):
            pipe.close()
            process.join()


def in_worker_processes(
    function: Callable[[T, Threads], R], items: Sequence[T], workers: int, cores: int, ahead: int | None = None
) -> Generator[tuple[int, R], None, None]:
    """Run the tasks in so many processes, each of which gets a pickled copy of `function` once.

    No task starts more than `ahead` places after the first unfinished one. The workers' log is passed on, with what
    several of them say alike said once. A task's exception is raised here, and a worker's death is an OSError.
    """
    with _started(min(workers, len(items))) as pipes:
        idle, running, said = list(pipes), dict[Any, int](), deque[object](maxlen=100)
        started, share, pickled = 0, 0, pickle.dumps(function)

        def hand_out() -> None:
            nonlocal started, share
            last = min(len(items), min(running.values(), default=started) + (ahead or len(items)))
            count = min(len(idle), last - started)
            if share != (share := _share(cores, len(running) + count)):
                for pipe in pipes:
                    pipe.send(share)
            for _ in range(count):
                idle[-1].send((items[started],))
                running[idle.pop()], started = started, started + 1

        with _explained_death():
            for pipe in pipes:
                pipe.send_bytes(pickled)
            hand_out()
        while running:
            for pipe in list[Any](connection.wait(list(running))):
                with _explained_death():
                    kind, content = pipe.recv()
                if kind == "error":
                    raise content
                if kind == "result":
                    at = running.pop(pipe)
                    idle.append(pipe)
                    with _explained_death():
                        hand_out()
                    yield at, content
                elif content not in said:
                    said.append(content)
                    logging.getLogger(content[0]).log(content[1], "%s", content[2])


@contextmanager
def _explained_death() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError) as error:
        raise OSError(WORKER_DIED) from error


def in_order(numbered: Iterator[tuple[int, R]]) -> Iterator[R]:
    """The workers' results in the order of their items.

    >>> list(in_order(iter([(1, "b"), (0, "a"), (2, "c")])))
    ['a', 'b', 'c']
    """
    early, given = dict[int, R](), 0
    for at, result in numbered:
        early[at] = result
        while given in early:
            yield early.pop(given)
            given += 1
