"""`python -m modfact`."""

import sys

from modfact.cli import main

if __name__ == "__main__":
    sys.exit(main())
