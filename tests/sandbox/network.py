"""Gives a sandbox of simulated nodes a network of its own, with only loopback.

Run as a module, it exits with 0 if this machine allows that.
"""

import ctypes
import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 0x1


def isolate() -> None:
    """Moves this process, which must have no threads yet, into a new network namespace."""
    if sys.platform != "linux":
        raise OSError("this is not Linux")
    try:
        _unshare(CLONE_NEWNET)
    except PermissionError:
        # Anyone may make a network namespace inside a user namespace of their own.
        _enter_user_namespace()
        _unshare(CLONE_NEWNET)
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def _enter_user_namespace() -> None:
    """The user stays the same, so the programs that this process starts gain no privileges."""
    user = os.geteuid()
    group = os.getegid()
    _unshare(CLONE_NEWUSER)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def _unshare(flag: int) -> None:
    if ctypes.CDLL(None, use_errno=True).unshare(flag):
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))


if __name__ == "__main__":
    try:
        isolate()
    except OSError as error:
        sys.exit(str(error))
