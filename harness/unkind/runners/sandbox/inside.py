"""The part that runs inside the namespaces. A script, as a process with threads cannot enter them.

Its standard input is a socket, on which it is handed another one that leads to the harness. It reads its orders
there, and answers with a zero byte when all is set, or with what went wrong. Its argument is one of:

hold  makes a pod's user, network and UTS namespaces, and then hands out a socket of that network for each byte read
run   joins them, makes a mount namespace, and becomes the program
"""

# pathlib is slow to import.
# ruff: noqa: PTH101, PTH102, PTH103, PTH110, PTH112, PTH114, PTH115, PTH116, PTH118, PTH120, PTH121, PTH123
# ruff: noqa: PTH208, PTH211

import ctypes
import errno
import fcntl
import marshal
import os
import signal
import socket
import struct
import sys

_NEW_MOUNTS, _NEW_UTS, _NEW_USER, _NEW_NETWORK = 0x20000, 0x4000000, 0x10000000, 0x40000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _UNBINDABLE, _SLAVE = 0x1, 0x20, 0x1000, 0x4000, 0x20000, 0x80000
_LOCKED_FLAGS = os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC  # a remount must repeat them
_DETACH = 2
_SET_FLAGS, _SET_ADDRESS, _SET_NETMASK, _UP = 0x8914, 0x8916, 0x891C, 1
_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: object, about: str = "") -> None:
    if getattr(_libc, function)(*(os.fsencode(each) if isinstance(each, str) else each for each in arguments)):
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), f"{function} {about}".strip())


def _mount(source: str | None, target: str, flags: int, kind: str | None = None) -> None:
    _call("mount", source, target, kind, ctypes.c_ulong(flags), None, about=target)


def _write(path: str, text: str) -> None:
    with open(path, "w") as file:
        file.write(text)


def _hold(channel: socket.socket, hostname: str, addresses: list[str]) -> None:
    user, group = os.geteuid(), os.getegid()
    # Root does without a user namespace if it can, as in one it would lose its rights over others' files.
    if user or _libc.unshare(_NEW_NETWORK | _NEW_UTS):
        _call("unshare", _NEW_USER | _NEW_NETWORK | _NEW_UTS)
        _write("/proc/self/setgroups", "deny")
        _write("/proc/self/uid_map", f"{user} {user} 1")
        _write("/proc/self/gid_map", f"{group} {group} 1")
    socket.sethostname(hostname)
    _write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0")
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        for index, address in enumerate(addresses):
            for request, value in ((_SET_ADDRESS, address), (_SET_NETMASK, "255.255.255.255")):
                packed = struct.pack("16sH2x4s16x", b"lo:%d" % index, socket.AF_INET, socket.inet_aton(value))
                fcntl.ioctl(control, request, packed)
    channel.sendall(b"\0")
    while channel.recv(1):
        with socket.socket() as fresh:
            socket.send_fds(channel, [b"\0"], [fresh.fileno()])


class _View:
    """The host's files with mounts on top. A mount point is only ever made in a tmpfs or a volume."""

    def __init__(self, stage: str) -> None:
        self._is_ours = {"/": True}  # by mount point
        _call("unshare", _NEW_MOUNTS)
        _mount(None, "/", _RECURSIVE | _SLAVE)
        _mount("tmpfs", stage, 0, "tmpfs")
        _mount(None, stage, _UNBINDABLE)  # or it would turn up inside itself
        self._mirror("/", stage, "/")
        _mount(None, stage, _SLAVE | _RECURSIVE)
        os.chdir(stage)
        _call("pivot_root", ".", ".")
        _call("umount2", ".", _DETACH)
        os.chdir("/proc/self/fd")  # from here on, a descriptor's number names a file, even one that a mount hides

    def add(self, mounts: list[tuple[str, str, bool]], needed: list[str]) -> None:
        needed = [*needed, *map(os.path.realpath, needed)]
        opened = [(os.path.realpath(target), _pin(source), target, locked) for source, target, locked in mounts]
        for _, source, target, _ in sorted(opened):
            self._cover(source, target, needed)
        for _, _, target, locked in opened:
            if locked:
                _mount(None, target, _REMOUNT | _BIND | _READ_ONLY | os.statvfs(target).f_flag & _LOCKED_FLAGS)

    def _cover(self, source: str, written: str, needed: list[str]) -> None:
        target = os.path.realpath(written)
        if target == "/":
            raise OSError(errno.EINVAL, "a volume cannot take the place of the root folder", written)
        tops = (f"{target}/", f"{written}/")
        names = {path.removeprefix(top).split("/")[0] for path in needed for top in tops if path.startswith(top)}
        kept = {path: _pin(path) for name in names if os.path.exists(path := f"{target}/{name}")}
        self._bind(source, target, is_ours=True)
        for path, pinned in kept.items():
            if not os.path.islink(path):  # which is one of the volume's own files
                self._bind(pinned, path, is_ours=False)

    def _bind(self, source: str, target: str, *, is_ours: bool) -> None:
        if not os.path.exists(target):
            self._make_room(os.path.dirname(target))
            _make_like(source, target)
        _mount(source, target, _BIND | _RECURSIVE)
        self._is_ours = {path: ours for path, ours in self._is_ours.items() if not path.startswith(f"{target}/")}
        self._is_ours[target] = is_ours

    def _make_room(self, folder: str) -> None:
        existing = folder
        while not os.path.exists(existing):
            existing = os.path.dirname(existing)
        mount_point = existing
        while mount_point not in self._is_ours:
            mount_point = os.path.dirname(mount_point)
        if not self._is_ours[mount_point]:
            beneath = _pin(existing)
            _mount("tmpfs", existing, 0, "tmpfs")
            self._mirror(beneath, existing, existing)
            self._is_ours[existing] = True
        os.makedirs(folder, exist_ok=True)

    def _mirror(self, source: str, tmpfs: str, seen_as: str) -> None:
        os.chmod(tmpfs, os.stat(source).st_mode & 0o7777 | 0o700)
        for name in os.listdir(source) if os.access(source, os.R_OK | os.X_OK) else ():
            original, copy = os.path.join(source, name), os.path.join(tmpfs, name)
            self._is_ours.setdefault(os.path.join(seen_as, name), False)
            try:
                if os.path.islink(original):
                    os.symlink(os.readlink(original), copy)
                else:
                    _make_like(original, copy)
                    _mount(original, copy, _BIND | _RECURSIVE)
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                continue  # it went meanwhile, or is closed to this user anyway


def _pin(path: str) -> str:
    return str(os.open(path, os.O_PATH))


def _make_like(source: str, target: str) -> None:
    if os.path.isdir(source):
        os.mkdir(target)
    else:
        os.mknod(target)


def _join(holder: int) -> None:
    for kind in ("user", "net", "uts"):
        if not os.path.samefile(path := f"/proc/{holder}/ns/{kind}", f"/proc/self/ns/{kind}"):
            _call("setns", os.open(path, os.O_RDONLY), 0, about=kind)


def main() -> int:
    with socket.socket(fileno=os.dup(0)) as entrance:
        channel = socket.socket(fileno=socket.recv_fds(entrance, 1, 1)[1][0])
    channel.set_inheritable(False)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with channel.makefile("rb") as stream:
        orders = marshal.loads(stream.read(int(stream.readline())))
    try:
        if sys.argv[1] == "hold":
            _hold(channel, **orders)
            return 0
        _join(orders["holder"])
        _View(orders["stage"]).add(orders["mounts"], orders["needed"])
        os.chdir(orders["cwd"])
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        channel.sendall(b"\0")
        os.execve(orders["command"][0], orders["command"], orders["env"])
    except (OSError, ValueError) as error:
        reason = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        channel.sendall(os.fsencode(str(reason)))
        return 127


if __name__ == "__main__":
    sys.exit(main())
