"""`discover stage NAME`, which the Snakemake rules call. Its options are the parameters of the job of that name."""

import argparse
import json
from collections.abc import Callable
from importlib import import_module
from inspect import getmembers, isfunction, signature
from types import UnionType
from typing import Any, get_args, get_origin

from discover_core.cli.arguments import Commands, command
from discover_core.errors import DiscoverError


def _parser(job: Callable[..., None]) -> argparse.ArgumentParser:
    """A list takes any number of values, a dictionary is JSON, and what may be None can be left empty or out."""
    parser = argparse.ArgumentParser(f"discover stage {job.__name__}", description=job.__doc__)
    for name, parameter in signature(job).parameters.items():
        kinds: dict[object, dict[str, Any]] = {
            list: {"nargs": "*", "default": []},
            UnionType: {"nargs": "?"},
            dict: {"type": json.loads, "default": {}, "metavar": "JSON"},
        }
        own = kinds.get(get_origin(parameter.annotation), {"required": True})
        item = (*get_args(parameter.annotation), parameter.annotation)[0]
        parser.add_argument(f"--{name.replace('_', '-')}", **{"type": item} | own)
    return parser


def stage(arguments: argparse.Namespace) -> None:
    """Run one job of the Snakemake pipeline."""
    module = import_module(f"discover_core.{'training' if arguments.job.startswith('train') else 'benchmark'}.jobs")
    jobs = {n: job for n, job in getmembers(module, isfunction) if job.__module__ == module.__name__ and n[0] != "_"}
    if arguments.job not in jobs:
        raise DiscoverError(f"the jobs are {', '.join(jobs)}, and not {arguments.job!r}")
    jobs[arguments.job](**vars(_parser(jobs[arguments.job]).parse_args(arguments.options)))


def register(group: Commands) -> None:
    """Add this command."""
    parser = command(group, "stage", stage)
    parser.add_argument("job", help="a rule's name")
    parser.add_argument("options", nargs=argparse.REMAINDER)
