"""Trace sets on disk: the format, reading, writing and importing."""

from leaklab.store.importing import import_files
from leaklab.store.reader import TraceSet, load

__all__ = ["TraceSet", "import_files", "load"]
