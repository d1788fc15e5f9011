"""The trace viewer: one page that holds its data and its scripts."""
