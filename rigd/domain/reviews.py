"""The notices that ask for a verdict. They last until it is given, or the attempt is over."""

from rigd.domain import notices, requirements
from rigd.domain.notices import clip
from rigd.model.evidence import Artifact
from rigd.model.item import Item
from rigd.model.seat import HUMAN, Notice
from rigd.store.tx import Tx

KIND = "verdict"


def ask(tx: Tx, item: Item, artifact: Artifact, judge: str) -> None:
    name, short, digest = artifact.name, item.short, artifact.digest[:12]
    if judge == requirements.ANYONE:
        others = (item.source, item.first_source, tx.roster[item.owner].lead)
        judge = next((seat for seat in others if seat and seat != item.holder), HUMAN)
    text = (
        f"{item.holder} asks for your verdict on {short} ({clip(item.summary, 80)}). "
        f"Read it: rigctl artifact get {short} --name {name} --digest {digest}. "
        f"Next: rigctl queue verdict {short} pass|fail --name {name} --digest {digest}"
    )
    notices.post(tx, judge, KIND, item.id, text, action=True, rank=item.rank, slot=f"{KIND} {name}")


def withdraw(tx: Tx, item: Item, name: str | None = None) -> None:
    tx.wake(requirements.topic(item.id))  # for a holder that waits for the verdict
    # A notice's id starts with its subject, and ends with its slot.
    about = "id > :first AND id < :last AND kind = :kind"
    for notice in tx.find(Notice, about, first=f"{item.id} ", last=f"{item.id}!", kind=KIND):
        if name is None or notice.id.endswith(f" {name}"):
            tx.drop(Notice, notice.id)
