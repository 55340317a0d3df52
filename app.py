"""Start the dashboard: ``python app.py [FOLDER]``."""

import sys

from gatescope.cli import main

if __name__ == "__main__":
    main(["serve", *sys.argv[1:]])
