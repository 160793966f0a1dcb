"""A connection in libpq's pipeline mode: many statements in a message, many messages in flight.

A message that has no BEGIN is one transaction. After an error, the rest of it is skipped.
psycopg's own pipeline cannot be read by the message, and costs several times more a statement.
"""

import select
from collections import deque
from collections.abc import Sequence
from typing import Any

import psycopg
from msgspec import Struct
from psycopg import errors, pq
from psycopg.abc import Buffer
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq.abc import PGresult

from rigd.store.engine import Row

PREPARED = 500
BINARY = [int(pq.Format.BINARY)]
SYNC, FAILED, ROWS = (
    int(pq.ExecStatus[name]) for name in ("PIPELINE_SYNC", "FATAL_ERROR", "TUPLES_OK")
)


class Statement(Struct, gc=False):
    sql: str
    values: Sequence[Buffer | None] | None = None  # with None, it is run but not prepared
    binary: bool = False  # whether the values are in that form, or text

    @property
    def size(self) -> int:
        return sum(map(len, filter(None, self.values or ())))


class Answer(Struct):
    """What became of one message."""

    prepares: list[str]
    results: list[PGresult]
    error: psycopg.Error | None = None


class Pipeline:
    """Only `exchange` and `tidy` block. An error is raised only if the connection is lost."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection
        self.socket = connection.fileno()
        self._pq = connection.pgconn
        self._pq.enter_pipeline_mode()
        self._transformer = Transformer(connection)
        self._prepared: dict[str, bytes] = {}
        self._names_used = 0
        self._awaited: deque[Answer] = deque()

    @property
    def in_transaction(self) -> bool:
        return self._pq.transaction_status != pq.TransactionStatus.IDLE

    def as_text(self, values: Sequence[Any]) -> Sequence[Buffer | None]:
        return self._transformer.dump_sequence(values, [PyFormat.TEXT] * len(values))

    def rows(self, result: PGresult) -> list[Row]:
        if result.status != ROWS or not result.ntuples:
            return []
        self._transformer.set_pgresult(result)
        return self._transformer.load_rows(0, result.ntuples, tuple)

    def send(self, statements: Sequence[Statement]) -> bool:
        """Start a message on its way. Returns `flush`'s answer."""
        connection, answer = self._pq, Answer([], [])
        self._awaited.append(answer)
        for statement in statements:
            sql, values = statement.sql, statement.values
            if values is None:
                connection.send_query_params(sql.encode(), None)
                continue
            if (name := self._prepared.get(sql)) is None:
                self._names_used += 1
                name = self._prepared[sql] = b"s%d" % self._names_used
                answer.prepares.append(sql)
                connection.send_prepare(name, sql.encode())
            formats = BINARY * len(values) if statement.binary else None
            connection.send_query_prepared(name, values, formats)
        connection.pipeline_sync()
        return self.flush()

    def flush(self) -> bool:
        """Send what the socket has room for. Returns whether that was all."""
        return not self._pq.flush()

    def receive(self) -> list[Answer]:
        """The answers that have arrived whole, in the order of their messages."""
        connection, awaited, whole = self._pq, self._awaited, []
        try:
            connection.consume_input()
        except psycopg.Error as lost:
            raise (awaited and awaited[0].error) or lost from None  # the server may have said why
        while awaited and not connection.is_busy():
            if (result := connection.get_result()) is None:
                if connection.status != pq.ConnStatus.OK:
                    raise awaited[0].error or psycopg.OperationalError("the connection is lost")
            elif (status := result.status) == SYNC:
                whole.append(awaited.popleft())
            elif status == FAILED:
                self._failed(awaited[0], result)
            elif result.command_status:  # which the preparing of a statement lacks
                awaited[0].results.append(result)
        return whole

    def _failed(self, answer: Answer, result: PGresult) -> None:
        answer.error = answer.error or errors.error_from_result(result)
        for sql in answer.prepares:  # which may have been skipped
            self._prepared.pop(sql, None)

    def exchange(self, statements: Sequence[Statement]) -> Answer:
        """Send a message, while none is in flight, and wait for its answer."""
        sent, ready = self.send(statements), select.poll()
        while True:
            ready.register(self.socket, select.POLLIN if sent else select.POLLIN | select.POLLOUT)
            ready.poll()
            sent = sent or self.flush()
            for answer in self.receive():
                return answer

    def tidy(self) -> None:
        """Roll back what is open, and keep the server's store of plans small."""
        if self.in_transaction:
            self.exchange([Statement("ROLLBACK")])
        if self._names_used > PREPARED:
            self._prepared, self._names_used = {}, 0
            self.exchange([Statement("DEALLOCATE ALL")])
