"""clmath.info() and clmath-info: a dict first, then text or JSON."""

from clmath._report.command import main
from clmath._report.gather import info

__all__ = ["info", "main"]
