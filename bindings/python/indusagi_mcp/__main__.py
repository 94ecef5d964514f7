"""The `indusagi-mcp` command, which the native module holds."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's own handler could not run until the command had returned.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
