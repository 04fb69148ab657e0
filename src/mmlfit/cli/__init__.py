"""The ``mmlfit`` command: one file for each subcommand, one reader and one output path."""

from mmlfit.cli.app import main

__all__ = ["main"]
