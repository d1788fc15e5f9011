"""A module for each lab, whose public functions are named after its exercises.

Each function tests the student's work. It returns a remark, or raises `NotYetError` with a hint.
Most of them call `judging.judge`, which `trials`, `values` and `relations` serve.
"""
