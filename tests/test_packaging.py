import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parent.parent
RUN_BY_ANOTHER_PYTHON = {"modeller_job.py", "promod3_job.py", "validate.py"}


def normalised(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def test_every_package_that_we_import_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {
        normalised(one)
        for some in (project["dependencies"], *project["optional-dependencies"].values())
        for one in some
    }
    files = [file for folder in ("discover_core", "benchmarks", "tests") for file in (ROOT / folder).rglob("*.py")]
    known, owners = (
        {
            "discover_core",
            *sys.stdlib_module_names,
            *(file.stem for file in files if "discover_core" not in file.parts),
        },
        packages_distributions(),
    )
    undeclared = set()
    for file in (file for file in files if file.name not in RUN_BY_ANOTHER_PYTHON):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            modules = (
                [one.name for one in node.names]
                if isinstance(node, ast.Import)
                else [node.module]
                if isinstance(node, ast.ImportFrom)
                else []
            )
            for top in {module.partition(".")[0] for module in modules} - known:
                if not declared & {normalised(owner) for owner in owners.get(top, [top])}:
                    undeclared.add((top, file.name))
    assert not undeclared
