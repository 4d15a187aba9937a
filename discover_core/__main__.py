"""`python -m discover_core` is the `discover` command."""

from discover_core.cli import program

if __name__ == "__main__":
    program()
