"""Reads a viewer's page back, without a browser."""

import base64
import gzip
import json
import re

import numpy as np

HOSTILE = "<!--<script> \"a\" 'b' & \u00e9\u65e5\u672c $x$ <img src=x onerror=alert(1)>"
CLOSING = "</script></iframe><script>window.broken = 1</script>"


def inflate(text):
    return gzip.decompress(base64.b64decode(text))


def content(view):
    return json.loads(inflate(re.search(r'id="content"[^>]*>([^<]*)<', view.html())[1]))


def first_set(view):
    return content(view)["sets"][0]


def words(text, dtype):
    return np.frombuffer(inflate(text), np.uint8).reshape(4, -1).T.copy().view(dtype).ravel()


def values(panel, index=0):
    curve = panel["curves"][index]
    stored = words(curve["words"], "<f4").astype(float) * curve["scale"] + curve["offset"]
    return stored * panel["scale"] + panel["offset"]


def instructions(band, row):
    """Returns the first cycle and the text of each instruction that the page has for a trace."""
    run = band["runs"][band["runOfRow"][str(row)]]
    starts = run["first"] + np.cumsum([0, *words(run["cycles"], "<u4").tolist()])[:-1]
    texts = [band["places"][index]["text"] for index in words(run["places"], "<u4")]
    return list(zip(starts.tolist(), texts, strict=True))
