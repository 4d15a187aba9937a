"""Running work in threads or processes, with a progress bar."""

import gc
import logging
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
WORKER_DIED = "a worker process died, perhaps for lack of memory. Try fewer --threads."


def available_cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def available_memory(root: Path = Path("/")) -> float:
    """The machine's bytes of memory, or fewer where a container or a cluster's job has a limit. Infinite if unknown."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    groups, listing = root / "sys/fs/cgroup", root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        own = Path(line.split(":", 2)[2].lstrip("/"))
        for group in (own, *own.parents):
            for file in (groups / group / "memory.max", groups / "memory" / group / "memory.limit_in_bytes"):
                with suppress(OSError, ValueError):  # There is no such file, or it says "max".
                    limits.append(int(file.read_text()))
    return min(limits)


def postpone_garbage_collection() -> None:
    """For the first seconds of our own processes, in which Python would search the libraries' objects many times."""

    def resume() -> None:
        time.sleep(5)
        gc.freeze()
        gc.enable()

    gc.disable()
    threading.Thread(target=resume, daemon=True).start()


def _in_order(pool: Executor, function: Callable[[T], R], items: Iterable[T], ahead: int) -> Iterator[R]:
    """Yield the results in the items' order, with `ahead` more tasks submitted, and shut the pool down at the end."""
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
    """A lazy `map` in threads, for work that releases the GIL. It keeps only a few results waiting, to bound memory."""
    if threads <= 1:
        return map(function, items)
    return _in_order(ThreadPoolExecutor(threads), function, items, 4 * threads)


def exit_with_parent(parent: int) -> None:
    """Make this worker process exit if its parent dies."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _tie_to_parent(parent: int) -> None:
    """And leave Ctrl-C to the parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_with_parent(parent)


def in_processes(function: Callable[[list[T]], list[R]], items: Iterable[T], processes: int, size: int) -> Iterator[R]:
    """`in_threads` for work that holds the GIL.

    `function` takes a batch of up to `size` items and returns a list. The lists' contents are yielded one by one, in
    order. Raises OSError if a worker dies.
    """
    source = iter(items)
    batches = iter(lambda: list(islice(source, size)), [])
    if processes <= 1:
        yield from chain.from_iterable(map(function, batches))
        return
    from loky import ProcessPoolExecutor  # Unlike multiprocessing, it does not run the user's script again.

    pool = ProcessPoolExecutor(processes, initializer=_tie_to_parent, initargs=(os.getpid(),))
    try:
        for results in _in_order(pool, function, batches, 2 * processes):
            yield from results
    except BrokenExecutor as error:
        raise OSError(WORKER_DIED) from error


def progress(items: Iterable[T], label: str, total: int | None) -> Iterable[T]:
    """The same items, with a bar on standard error if that is a terminal and the work takes over a second."""
    from tqdm import tqdm

    quiet = logging.getLogger("discover_core").level > logging.INFO  # As --quiet sets it.
    bar: Iterable[T] = tqdm(items, desc=label, total=total, delay=1, disable=quiet or None, leave=False)
    return bar


def each(function: Callable[[T], R], items: Sequence[T], threads: int, label: str) -> Iterable[R]:
    """`in_threads` with a progress bar."""
    return progress(in_threads(function, items, threads), label, len(items))


def side_by_side(function: Callable[[T, int], R], items: Sequence[T], threads: int) -> Iterable[R]:
    """`in_threads` for a function that can use threads itself, and is called as `function(item, threads for it)`.

    With 8 threads, 8 or more items get one each, and 2 items get four each.
    """
    outer = max(min(threads, len(items)), 1)
    return in_threads(lambda item: function(item, threads // outer), items, outer)
