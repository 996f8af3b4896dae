"""The `unkind` command."""

import signal
import sys
import traceback
from collections.abc import Sequence

from unkind.cli.arguments import parser
from unkind.model.errors import Inconclusive, UnkindError, UsageError
from unkind.model.redaction import SECRETS
from unkind.model.verdict import Verdict
from unkind.system.host import require_support

USAGE_EXIT_CODE = 2


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if arguments.needs_linux:
            require_support()
        return int(arguments.command(arguments))
    except UnkindError as error:
        print(f"unkind: {error}", file=sys.stderr)
        if isinstance(error, UsageError):
            return USAGE_EXIT_CODE
        return (Verdict.INCONCLUSIVE if isinstance(error, Inconclusive) else Verdict.ERROR).exit_code
    except OSError as error:
        print(f"unkind: {error}", file=sys.stderr)
        return Verdict.ERROR.exit_code
    except KeyboardInterrupt:
        print("unkind: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    except Exception:
        # A bug of ours, which must not pass for a violated check with Python's exit code 1.
        print(SECRETS.text(traceback.format_exc()), end="", file=sys.stderr)
        return Verdict.ERROR.exit_code
