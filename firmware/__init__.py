"""The targets' C and assembly, and the Python that asks their Makefile for an image."""

from leaklab.firmware.builder import Image, build

__all__ = ["Image", "build"]
