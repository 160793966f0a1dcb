"""A stand-in for the daemon, or for a bad network in front of it."""

import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import ThreadingTCPServer, ThreadingUnixStreamServer


@contextmanager
def serving(handle, path=None):
    """Call `handle(connection)` for each caller, on a Unix socket or else a loopback port.

    Yields the port's URL.
    """
    kind = ThreadingUnixStreamServer if path else ThreadingTCPServer
    with kind(path or ("127.0.0.1", 0), lambda connection, *_: handle(connection)) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield None if path else f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def answering(reply):
    """A handler that gives every request these bytes."""

    def handle(connection):
        connection.recv(1 << 16)
        connection.sendall(reply)

    return handle


class Relay:
    """A handler that passes calls to a rig's daemon, and can cut its next reply short."""

    def __init__(self, rig):
        self._socket = rig.home.socket()
        self._cut_after = None
        self.cuts = 0

    def cut_next_reply(self, after=0):
        self._cut_after = after

    def __call__(self, caller):
        with socket.socket(socket.AF_UNIX) as daemon, suppress(OSError):
            daemon.connect(self._socket)
            threading.Thread(target=self._forward, args=[caller, daemon], daemon=True).start()
            while piece := daemon.recv(1 << 16):
                if self._cut_after is not None:
                    if len(piece) > self._cut_after:
                        piece, self._cut_after = piece[: self._cut_after], None
                        self.cuts += 1
                        caller.sendall(piece)
                        break
                    self._cut_after -= len(piece)
                caller.sendall(piece)
            caller.shutdown(socket.SHUT_RDWR)

    def _forward(self, caller, daemon):
        with suppress(OSError):
            while piece := caller.recv(1 << 16):
                daemon.sendall(piece)
            daemon.shutdown(socket.SHUT_RDWR)
