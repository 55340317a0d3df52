"""The studies that this user opened last."""

import json
from contextlib import suppress
from pathlib import Path

from ..core.errors import InputError
from ..core.store.atomic import write_text
from ..core.store.location import user_folder

_MOST_KEPT = 30
_NAME = "recent-studies.json"


def recent_studies() -> list[Path]:
    """Their folders, the latest first."""
    try:
        return [Path(name) for name in json.loads((user_folder() / _NAME).read_bytes())["studies"]]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def remember_study(folder: Path) -> None:
    """Put a study first in the list. A list that cannot be written stops nobody from working."""
    folders = [*dict.fromkeys([folder, *recent_studies()])][:_MOST_KEPT]
    with suppress(InputError):
        text = json.dumps({"studies": list(map(str, folders))})
        write_text(user_folder() / _NAME, text, durable=False)
