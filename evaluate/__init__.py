"""Whole jobs and their reports."""

__all__: list[str] = []
