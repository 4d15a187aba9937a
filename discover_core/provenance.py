"""Fingerprints of the package's own code, by which a stored result is known to be out of date."""

import re
from pathlib import Path

from discover_core.networks.bundle import digest

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"from discover_core\.?([\w.]*) import (\([^)]*\)|.*)")


def _sources(name: str) -> list[str]:
    """The text of a module, of a subpackage's `__init__`, of all its files if `name` ends in `.*`, or of a function."""
    module, _, function = name.partition(":")
    path = _PACKAGE.joinpath(*module.removesuffix(".*").split("."))
    files = sorted(path.rglob("*.py")) if module.endswith(".*") else [path.with_suffix(".py"), path / "__init__.py"]
    texts = [file.read_text("utf-8") for file in files if file.is_file()]
    return re.findall(rf"^def {function}\(.*?\n\n\n", texts[0] + "\n\n", re.M | re.S) if function else texts


def code_fingerprint(*names: str, imports: bool = True) -> str:
    """Changes with this code and, if `imports`, with whatever it imports of the package, however indirectly.

    A name is a module such as `library.build`, a folder such as `methods.*`, or a function such as `stages:predict`.
    """
    waiting, texts = list(names), dict[str, list[str]]()
    while waiting:
        if (name := waiting.pop()) not in texts:
            texts[name] = _sources(name)
            for module, members in _IMPORT.findall("".join(texts[name]) if imports else ""):
                waiting += filter(
                    None, [module, *(f"{module}.{one}".strip(".") for one in re.findall(r"\w+", members))]
                )
    if unknown := [name for name in names if not texts[name]]:
        raise LookupError(f"the package has no {unknown[0]}")
    return digest(*(text.encode() for name in sorted(texts) for text in texts[name]))
