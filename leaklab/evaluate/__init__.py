"""Whole jobs and their reports."""

from leaklab.evaluate.bench.running import BenchmarkResult, benchmark
from leaklab.evaluate.forging import Forgery, forge
from leaklab.evaluate.gate.judging import assert_constant_time, check
from leaklab.evaluate.gate.reports.results import CheckResult, Finding
from leaklab.evaluate.gate.subject import Subject
from leaklab.evaluate.instruction_labels import label_instructions
from leaklab.evaluate.leak_locations import locate_leaks
from leaklab.evaluate.viewer.page import View
from leaklab.evaluate.viewer.viewing import view

__all__ = [
    "BenchmarkResult",
    "CheckResult",
    "Finding",
    "Forgery",
    "Subject",
    "View",
    "assert_constant_time",
    "benchmark",
    "check",
    "forge",
    "label_instructions",
    "locate_leaks",
    "view",
]
