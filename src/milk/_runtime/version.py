"""The number of this release, where every layer can import it."""

__version__ = "1.0.0"
