"""Runs a command, prints its pid, and ends only when every descendant has: so a leftover process shows as a wait."""

import ctypes
import os
import signal
import subprocess
import sys

PR_SET_CHILD_SUBREAPER = 36

ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it, and so would ours
child = subprocess.Popen(sys.argv[1:], stdout=sys.stderr, process_group=0)
print(child.pid, flush=True)
code = child.wait()
try:
    while True:
        os.wait()
except ChildProcessError:
    sys.exit(code if code >= 0 else 128 - code)
