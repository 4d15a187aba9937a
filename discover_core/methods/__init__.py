"""The threading methods, each a folder whose `METHOD` is a `protocol.Method`: a scorer, an aligner and an order.

To add one, write its folder and put its name in METHODS. The command, the API and the pipeline then offer it.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING

from discover_core.errors import DiscoverError

if TYPE_CHECKING:
    from discover_core.methods.protocol import Method

METHODS = ("discover", "paper", "treecrf")
DEFAULT_METHOD = METHODS[0]


def make_method(name: str = DEFAULT_METHOD, changes: Mapping[str, object] | None = None) -> "Method":
    """The method of this name, with `changes` to its settings. Values may be given as text.

    >>> make_method("paper", {"orientation": "off"}).align.orientation
    0.0
    """
    if name not in METHODS:
        raise DiscoverError(f"unknown method {name!r}; choose from {', '.join(METHODS)}")
    methods: dict[str, Method] = {one: import_module(f"{__name__}.{one}").METHOD for one in METHODS}
    return methods[name].changed(changes or {}, list(methods.values()))
