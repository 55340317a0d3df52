"""The analysis as a Dash background callback: its manager, process and queue. It knows no page."""
