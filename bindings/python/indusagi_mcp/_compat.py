"""What Python 3.11 added, with stand-ins for 3.10."""

import sys
from typing import TYPE_CHECKING, Any

__all__ = ["Self", "StrEnum", "Unpack", "dataclass_transform", "is_cancelling"]

if sys.version_info >= (3, 11):
    from enum import StrEnum
    from typing import Self, Unpack, dataclass_transform

    def is_cancelling(task: Any) -> bool:
        return bool(task.cancelling())

else:
    from enum import Enum

    class StrEnum(str, Enum):
        def __str__(self) -> str:
            return str(self.value)

    def is_cancelling(task: Any) -> bool:
        return bool(task._must_cancel)

    if TYPE_CHECKING:
        # Type checkers bring this module with them.
        from typing_extensions import Self, Unpack, dataclass_transform
    else:
        Self = Any

        class Unpack:
            def __class_getitem__(cls, item: object) -> object:
                return Any

        def dataclass_transform(**_: object) -> Any:
            return lambda decorator: decorator
