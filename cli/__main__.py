"""``python -m gatescope.cli``."""

from . import main

if __name__ == "__main__":
    main()
