"""A stand-in for the framework's `CancelToken`."""

from collections.abc import Callable


class Token:
    def __init__(self) -> None:
        self.cancelled = False
        self.callbacks: list[Callable[[], object]] = []

    def add_callback(self, callback: Callable[[], object]) -> Callable[[], None]:
        self.callbacks.append(callback)
        return lambda: self.callbacks.remove(callback)

    def cancel(self) -> None:
        self.cancelled = True
        for callback in list(self.callbacks):
            callback()
