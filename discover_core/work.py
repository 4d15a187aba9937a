"""Running work in threads or processes, with a progress bar."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def available_cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _in_order(pool: Executor, function: Callable[[T], R], items: Iterable[T], ahead: int) -> Iterator[R]:
    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()
        pool.shutdown()


def in_threads(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """`map`, in order, running only a little ahead of the reader so that memory stays flat."""
    if threads <= 1:
        return map(function, items)
    return _in_order(ThreadPoolExecutor(threads), function, items, 4 * threads)


def _follow(parent: int) -> None:
    """Make this worker leave an interrupt to its parent, and end if that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def in_processes(function: Callable[[list[T]], list[R]], items: Iterable[T], processes: int, size: int) -> Iterator[R]:
    """As `in_threads`, for work that holds the GIL. `function` takes and gives lists of up to `size`."""
    source = iter(items)
    batches = iter(lambda: list(islice(source, size)), [])
    if processes <= 1:
        yield from chain.from_iterable(map(function, batches))
        return
    from loky import ProcessPoolExecutor  # Unlike multiprocessing, it does not run the user's script again.

    pool = ProcessPoolExecutor(processes, initializer=_follow, initargs=(os.getpid(),))
    try:
        for results in _in_order(pool, function, batches, 2 * processes):
            yield from results
    except BrokenExecutor as error:
        raise OSError("a worker process died, perhaps for lack of memory. Try fewer --threads.") from error


def progress(items: Iterable[T], label: str, total: int | None) -> Iterable[T]:
    """A bar on a terminal's standard error, once the work has taken a second."""
    from tqdm import tqdm

    bar: Iterable[T] = tqdm(items, desc=label, total=total, delay=1, disable=None, leave=False)
    return bar


def each(function: Callable[[T], R], items: Sequence[T], threads: int, label: str) -> Iterable[R]:
    """`in_threads` with a progress bar."""
    return progress(in_threads(function, items, threads), label, len(items))


def side_by_side(function: Callable[[T, int], R], items: Sequence[T], threads: int) -> Iterable[R]:
    """`function(item, its threads)` for each. Threads that the items cannot fill are shared out among them."""
    outer = max(min(threads, len(items)), 1)
    return in_threads(lambda item: function(item, threads // outer), items, outer)
