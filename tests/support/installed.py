"""Check an installed gatescope: `python -m support.installed PATH/TO/gatescope` opens the demo."""

import sys

from support.dashboard import chromium, serving, visiting

if __name__ == "__main__":
    with (
        serving(command=[sys.argv[1], "serve"]) as server,
        chromium() as browser,
        visiting(browser, server) as tab,
    ):
        tab.page.set_default_timeout(600_000)  # The first start compiles, beside the lint.
        assert "looks like B cells" in tab.open("overview").text()
        assert "Simulated data" in tab.page.locator("header").inner_text()
        for page in ("samples", "map"):
            assert tab.open(page).page.locator('[data-state="ready"]').count() > 1
    print("The installed gatescope runs the demo.")
