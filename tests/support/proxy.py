"""A local network between daemons and their database: it can be slow, and it can break."""

import queue
import re
import socket
import sys
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

# Only a message that commits has these parameters: a receipt's id, then two counts.
COMMITS = re.compile(rb"\0\0\0\x20[0-9a-f]{32}(?:\0\0\0[\x01-\x09][0-9]+){2}")


def _in_background(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


def _hang_up(*ends):
    for end in ends:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


class Proxy:
    """`url` reaches the same database, with `latency` seconds added to each round trip."""

    def __init__(self, url, latency=0):
        self._port = urlsplit(url).port
        self._latency = latency
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._ends = []
        self.url = url.replace(f":{self._port}/", f":{self._listener.getsockname()[1]}/")
        self.messages = []  # the first bytes of each that was sent to the database
        self.down = False  # whether new connections are turned away
        self.commits = 0  # that daemons have sent
        # The next commit's "request", its "reply", or its "end", which leaves the connection up.
        self.lose = None
        self.lets_commits_pass = threading.Event()
        self.lets_commits_pass.set()
        self.down_after_loss = False
        self.deaf = False  # whether replies are left unread, as a frozen daemon leaves them
        _in_background(self._accept)

    def _accept(self):
        with suppress(OSError):
            while True:
                daemon, _ = self._listener.accept()
                if self.down:
                    daemon.close()
                    continue
                database = socket.create_connection(("127.0.0.1", self._port))
                self._ends += [daemon, database]
                for end in (daemon, database):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                in_flight = queue.SimpleQueue()
                _in_background(self._take_requests, daemon, in_flight)
                _in_background(self._deliver_requests, in_flight, daemon, database)
                _in_background(self._pass_replies, database, daemon)

    def _take_requests(self, daemon, in_flight):
        with suppress(OSError):
            while data := daemon.recv(1 << 18):
                self.commits += len(COMMITS.findall(data))
                in_flight.put((time.monotonic() + self._latency, data))
        in_flight.put(None)

    def _deliver_requests(self, in_flight, daemon, database):
        with suppress(OSError):
            for arrives_at, data in iter(in_flight.get, None):
                time.sleep(max(0, arrives_at - time.monotonic()))
                self.messages.append(data[:40])
                if commits := COMMITS.search(data):
                    self.lets_commits_pass.wait()
                if commits and self.lose == "end":
                    data, self.lose = data[:-20], None
                elif commits and self.lose:
                    lose, self.lose, self.down = self.lose, None, self.down_after_loss
                    _hang_up(daemon)
                    if lose == "reply":
                        database.sendall(data)
                        return
                    break
                database.sendall(data)
        _hang_up(database)

    def _pass_replies(self, database, daemon):
        with suppress(OSError):
            while data := database.recv(1 << 18):
                while self.deaf:
                    time.sleep(0.01)
                daemon.sendall(data)
        _hang_up(daemon)

    def cut(self):
        """Break every connection, and turn new ones away until `down` is cleared."""
        self.down = True
        _hang_up(*self._ends)

    def drop_daemons(self):
        """Hang up on the daemons. What they have sent already may still reach the database."""
        _hang_up(*self._ends[::2])

    def close(self):
        self.deaf = False
        self.lets_commits_pass.set()
        self.cut()
        _hang_up(self._listener)
        for end in (self._listener, *self._ends):
            end.close()


if __name__ == "__main__":  # for benchmarks, which must not share an interpreter with it
    print(Proxy(sys.argv[1], float(sys.argv[2])).url, flush=True)
    sys.stdin.read()
