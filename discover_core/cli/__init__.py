"""The `discover` command."""

import argparse
import atexit
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from discover_core import __version__
from discover_core.cli import comparing, export, inspect, library, model, stages, thread
from discover_core.errors import DiscoverError
from discover_core.work import postpone_garbage_collection


def make_parser() -> argparse.ArgumentParser:
    """Every command and option."""
    parser = argparse.ArgumentParser(
        prog="discover", description="Protein threading: from a sequence to its fold, alignments and a model."
    )
    parser.add_argument("--version", action="version", version=f"DisCovER {__version__}")
    group = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (thread, comparing, model, export, inspect, library, stages):
        module.register(group)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Messages go to standard error."""
    arguments = make_parser().parse_args(argv)
    handler, log = logging.StreamHandler(), logging.getLogger("discover_core")
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.WARNING if getattr(arguments, "quiet", False) else logging.INFO)
    try:
        return int(arguments.run(arguments) or 0)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except DiscoverError as error:
        log.error("discover: %s", error)
    except OSError as error:
        log.error("discover: %s", f"{error.filename}: {error.strerror}" if error.filename else error)
    except MemoryError:
        log.error("discover: out of memory. Try fewer --threads, or shorter queries.")
    except KeyboardInterrupt:
        log.error("discover: interrupted")
        return 128 + signal.SIGINT
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
    return 1


def program() -> None:
    """`main` for a process of its own, which need not spend a second on taking torch and numba apart at its end."""
    status = None

    def leave() -> None:
        with suppress(OSError, AttributeError):  # Python then reports an output that is closed or full, as usual.
            sys.stdout.flush()
            sys.stderr.flush()
            if status is not None:
                os._exit(status)

    atexit.register(leave)  # Those that are registered later run first.
    postpone_garbage_collection()
    sys.exit(status := main())
