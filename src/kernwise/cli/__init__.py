"""The command line. Modules here import numpy and torch inside their functions, which keeps ``--help`` quick."""

from kernwise.cli.app import main, run

__all__ = ["main", "run"]
