"""Looks for signs that a capture went wrong, in the pass that imports or analyses it.

`measure` reduces a batch to a few numbers for each trace, on any thread or machine. `Screening`
takes those in order, in bounded memory, and names the defects. Every trace is checked for being
empty, repeated or far from the others. Clipping, misalignment and drift affect many traces if they
matter at all, so they are judged on a few hundred, spread over the whole set.
"""

from leaklab.store.screening.defect import Defect
from leaklab.store.screening.measures import ColumnSums, Measures, measure
from leaklab.store.screening.tally import Screening

__all__ = ["ColumnSums", "Defect", "Measures", "Screening", "measure"]
