"""What the daemon remembers of the routes that carry notices to agents and people."""

from rigd.model.record import Record


class Delivery(Record):
    """How far one route has got with one seat's notices. Daemons that share a store share this."""

    table = "delivery"
    chained = False

    route: str = ""
    seat: str = ""
    sent_no: int = 0  # the last notice that it carried
    sent_at: int | None = None
    gathered: int = 0  # whether the current burst has had its time to gather
    due_at: int | None = None  # nothing is sent until then: a burst, a backoff or a send under way
    failures: int = 0  # since its last success
    error: str | None = None


class Pane(Record):
    """The tmux pane of the seat with this id, and all that tells it from one that looks alike."""

    table = "pane"
    chained = False

    host: str = ""
    socket: str = ""
    server: str = ""  # its pid and start time
    pane: str = ""
    pane_pid: int = 0
    agent_pid: int = 0
    agent_start: str = ""
    gone: str | None = None  # why it will never be typed into again


class AgentSession(Record):
    """What hooks must remember of one worker of a seat, from turn to turn."""

    table = "agent_session"
    chained = False

    used_at: int = 0
    pool: str | None = None  # the pool that it is draining
    last_claim: str | None = None  # its last row from there
    holdups: str = ""  # a checksum of its work for each recent stop that was held up
    brief_owed: int = 0
