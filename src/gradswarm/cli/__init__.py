"""The `gradswarm` command."""

from gradswarm.cli.commands import app

__all__ = ["app"]
