"""All that the dashboard uses of the library, in one module for each question.

These modules hold no code, and are not part of the public interface. `tests/test_layers.py` lets
the dashboard import only what they list, and lets them list only what it imports.
"""
