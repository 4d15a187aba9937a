"""`python -m discover_core` is the `discover` command."""

import sys

from discover_core.cli import main

if __name__ == "__main__":
    sys.exit(main())
