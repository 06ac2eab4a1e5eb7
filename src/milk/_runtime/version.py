"""The number of this release, where every layer can import it."""

__version__ = "2.0.0"
