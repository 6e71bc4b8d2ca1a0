"""Running a command on a terminal of a given width."""

import os
import pty
import re
import struct
import subprocess
import termios
from fcntl import ioctl

from harness import PATIENCE


def on_terminal(machine, *arguments, columns=200, **env):
    """All that gpuwatchctl shows there, with its colours."""
    ours, theirs = pty.openpty()
    ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
    process = subprocess.Popen(machine.ctl_command(*arguments), env={**machine.env, **env},
                               stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    try:
        while chunk := os.read(ours, 4096):
            shown += chunk
    except OSError:  # its end has closed
        pass
    os.close(ours)
    process.wait(PATIENCE)
    return shown.decode().replace("\r\n", "\n")


def without_colours(text):
    return re.sub(r"\x1b\[[\d;]*m", "", text)
