"""The whole job in a browser: a project of recordings, boxes, models and surveys."""

from tymbal.app.api import serve
from tymbal.app.launcher import make_launcher

__all__ = ["make_launcher", "serve"]
