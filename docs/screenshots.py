"""Draw the tutorial's pictures from the demo. Usage: ``python docs/screenshots.py``."""

import io
import os
import sys
import tempfile
from pathlib import Path

from PIL import Image

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.dashboard import Tab, chromium, serving

VIEWS = {
    "overview": {},
    "samples": {"sample": "P05"},
    "map": {},
    "review": {},
    "gates": {"gate": "Cells/Singlets/Plasma cells"},
    "distances": {"gate": "Cells/Singlets/CD138 negative/Lymphocytes/T cells"},
    "shifts": {},
    "tree": {"sample": "U01", "gate": "Cells/Singlets/Plasma cells"},
    "compare": {"by": "diagnosis"},
}
HEIGHTS = {"overview": 900, "samples": 1000}


def main() -> None:
    folder = Path(__file__).parent / "images"
    folder.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as home,
        serving(env={**os.environ, "GATESCOPE_HOME": home}) as server,
        chromium() as browser,
    ):
        tab = Tab(browser, server)
        tab.page.set_default_timeout(900_000)
        for page, view in VIEWS.items():
            tab.page.set_viewport_size({"width": 1366, "height": HEIGHTS.get(page, 790)})
            tab.open(page, **view)
            tab.page.add_style_tag(content="#job { visibility: hidden; }")  # work on other pages
            tab.page.wait_for_timeout(5000)  # Small plots are fetched after their tile shows.
            picture = Image.open(io.BytesIO(tab.settle().page.screenshot())).convert("RGB")
            picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(
                folder / f"{page}.png", optimize=True
            )


if __name__ == "__main__":
    main()
