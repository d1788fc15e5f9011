"""Sends inputs to a target, checks its replies, and records what the scope saw."""

from leaklab.capture.experiment import Experiment
from leaklab.capture.loop import record
from leaklab.capture.surveying import Survey, survey

__all__ = ["Experiment", "Survey", "record", "survey"]
