"""The notices that ask for a verdict. They last until it is given, or the attempt is over."""

from rigd.domain import notices, requirements
from rigd.domain.notices import clip
from rigd.model.evidence import Artifact
from rigd.model.item import Item
from rigd.model.seat import HUMAN, Notice
from rigd.store.tx import Tx

KIND = "verdict"


def authors(tx: Tx, item: Item, artifact: Artifact) -> set[str]:
    """The seats that put these bytes. Handing work on does not make its author another seat."""
    chain = [item.id]
    while item.predecessor and (earlier := tx.get(Item, item.predecessor)):
        chain.append((item := earlier).id)
    sql = "SELECT seat FROM artifact WHERE item IN (SELECT value FROM each(:ids)) AND digest = :sha"
    return {seat for (seat,) in tx.rows(sql, ids=chain, sha=artifact.digest)}


def judge_of(tx: Tx, item: Item, artifact: Artifact, named: str) -> str:
    """Who is asked. A judge may have come to hold the work, and then a person stands in."""
    seats = [named]
    if named == requirements.ANYONE:
        seats = [item.source, item.first_source, tx.roster[item.owner].lead or HUMAN]
    barred = authors(tx, item, artifact) | {item.holder}
    heirs = (tx.roster.heir(seat) for seat in seats if seat in tx.roster)
    return next((s.id for s in heirs if s.id not in barred and s.kind != "pool"), HUMAN)


def ask(tx: Tx, item: Item, artifact: Artifact, named: str) -> None:
    name, short, digest = artifact.name, item.short, artifact.digest[:12]
    judge = judge_of(tx, item, artifact, named)
    text = (
        f"{item.holder} asks for your verdict on {short} ({clip(item.summary, 80)}). "
        f"Read it: rigctl artifact get {short} --name {name} --digest {digest}. "
        f"Next: rigctl queue verdict {short} pass|fail --name {name} --digest {digest}"
    )
    rank, slot = item.rank, f"{KIND} {name}"
    # A person's own write, such as retiring the judge, may be what makes them the one to ask.
    notices.post(tx, judge, KIND, item.id, text, action=True, rank=rank, slot=slot, even_self=True)


def ask_again(tx: Tx, item: Item) -> None:
    """For when the seat that was asked has retired."""
    standings, artifacts = (
        requirements.standings_now(tx, item),
        requirements.artifacts_now(tx, item),
    )
    for each in requirements.of(item):
        artifact = requirements.latest(artifacts, each.name)
        if artifact and each.verdict and standings[each.name].state == "awaiting-verdict":
            ask(tx, item, artifact, each.verdict)


def withdraw(tx: Tx, item: Item, name: str | None = None) -> None:
    tx.wake(requirements.topic(item.id))  # for a holder that waits for the verdict
    # A notice's id starts with its subject, and ends with its slot.
    about = "id > :first AND id < :last AND kind = :kind"
    for notice in tx.find(Notice, about, first=f"{item.id} ", last=f"{item.id}!", kind=KIND):
        if name is None or notice.id.endswith(f" {name}"):
            tx.drop(Notice, notice.id)
