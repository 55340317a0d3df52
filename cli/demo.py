"""``gatescope demo``."""

from pathlib import Path
from typing import Any

import click

from .. import core
from .options import PATH
from .output import note


@click.command()
@click.argument("folder", type=PATH)
@click.option("--samples", type=click.IntRange(1), help="Gated patients; three ungated are added.")
@click.option("--events", type=click.IntRange(1), help="Events in a sample.")
@click.option("--gated", type=click.IntRange(1), help="Leave only so many patients gated.")
@click.option("--seed", type=click.IntRange(0))
def demo(folder: Path, **sizes: Any) -> None:
    """Write a simulated myeloma cohort, and truth.json with the faults planted in it."""
    core.write_demo(folder, **{name: size for name, size in sizes.items() if size is not None})
    note(f'Wrote a simulated cohort. Open it with: gatescope serve "{folder}"')
