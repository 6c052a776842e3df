"""Stands for `hushbeat` on a shell's PATH: see `support.commands.launcher`."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

with socket.socket(socket.AF_UNIX) as line, line.makefile("rw") as talk:
    line.connect(sys.argv[1])
    socket.send_fds(line, [b"."], [1, 2])
    print(json.dumps([sys.argv[2:], str(Path.cwd()), dict(os.environ)]), file=talk, flush=True)
    command = int(talk.readline())
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: os.kill(command, number))
    sys.exit(int(talk.readline()))
