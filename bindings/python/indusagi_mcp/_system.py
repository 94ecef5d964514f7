"""What Python does differently from one system to the next."""

from __future__ import annotations

import os
from collections.abc import Callable


def after_fork(forget: Callable[[], object]) -> None:
    """Runs `forget` in each forked child. Windows has none."""
    if register := getattr(os, "register_at_fork", None):
        register(after_in_child=forget)
