"""What a process and its descendants hold, as /proc tells it."""

import contextlib
import ipaddress
import os
from collections import defaultdict
from pathlib import Path

LISTENING = "0A"


def descendants(pid):
    children = defaultdict(list)
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            children[int(stat.read_bytes().rpartition(b")")[2].split()[1])].append(int(stat.parent.name))
    found = list(children[pid])
    for each in found:
        found += children[each]
    return found


def descriptors(pid):
    targets = []
    with contextlib.suppress(OSError):
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                targets.append(str(link.readlink()))
    return targets


def listeners():
    """The TCP addresses that this process and its descendants listen on."""
    ours = {target for pid in (os.getpid(), *descendants(os.getpid())) for target in descriptors(pid)}
    for table in Path("/proc/net").glob("tcp*"):
        for row in map(str.split, table.read_text().splitlines()[1:]):
            if row[3] == LISTENING and f"socket:[{row[9]}]" in ours:
                host, port = (bytes.fromhex(part) for part in row[1].split(":"))
                words = (host[start : start + 4][::-1] for start in range(0, len(host), 4))
                yield str(ipaddress.ip_address(b"".join(words))), int.from_bytes(port)
