"""On PYTHONPATH, this notes every address that a process and its workers bind, look up or connect to."""

import os
import sys

_HOST_OF = {
    "socket.bind": lambda arguments: arguments[1][0],
    "socket.connect": lambda arguments: arguments[1][0],
    "socket.sendto": lambda arguments: arguments[1][0],
    "socket.getaddrinfo": lambda arguments: arguments[0],
    "socket.gethostbyname": lambda arguments: arguments[0],
}
_log = os.open(os.environ["SOCKET_LOG"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def _note(event, arguments):
    if event in _HOST_OF:
        os.write(_log, f"{event} {_HOST_OF[event](arguments)}\n".encode())


sys.addaudithook(_note)
