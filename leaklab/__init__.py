"""A side-channel evaluation lab kit. docs/python.md lists the public names of each subpackage."""

import sys

from leaklab.errors import LeaklabError

__all__ = ["LeaklabError"]

if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    from leaklab import jupyter

    jupyter.install(_shell)
