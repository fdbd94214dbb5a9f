"""The command line. Only a command that runs may import NumPy, so that --help is instant."""

from tamiz.cli.app import main

__all__ = ["main"]
