"""The History page, and Undo."""
