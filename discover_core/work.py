"""Running work in threads, with a progress bar."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def available_cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """`map`, in order, running only a little ahead of the reader so that memory stays flat."""
    if threads <= 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads)
    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 4 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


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
