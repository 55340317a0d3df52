"""Freezing a study into one file, which serves as a reference study and names no patient."""

from .anonymity import group_columns
from .writing import HOLDS, freeze
