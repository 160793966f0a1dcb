"""Putting artifacts on a row, and the receipts of the checks that they go through."""

from rigctl.api.artifact import ArtifactApi, Put, Stored
from rigctl.api.evidence import EvidenceApi, Judged, Verdict
from rigctl.api.execution import Standing
from rigctl.api.item import Requirement
from rigctl.errors import Conflict, Denied, NotFound, invalid
from rigd.domain import authority, claims, contents, notices, ownership, requirements, reviews
from rigd.domain.identity import require_person
from rigd.domain.lifecycle import linked, load, mark, require_open, wrong_state
from rigd.domain.notices import clip
from rigd.domain.requirements import ANYONE
from rigd.domain.rules import rule
from rigd.model.evidence import Artifact, Receipt
from rigd.model.item import Item
from rigd.store.tx import Tx

DAEMON_CHECK = "rigd"


@rule(ArtifactApi.put)
def put(tx: Tx, request: Put) -> Stored:
    item = load(tx, request.id)
    name = requirements.artifact_name(request.name)
    requirement = requirements.named(item, name)
    ownership.authorize(tx, item, request, "put an artifact on", overseers=requirement is None)
    if requirement and item.holder is None:
        raise wrong_state(item, f"evidence belongs to a claim: rigctl queue claim {item.short}")
    authority.require(tx, item)
    content = contents.with_digest(tx, requirements.whole_digest(request.digest or ""))
    if content is None:
        raise NotFound(
            "content_missing",
            f"no bytes with the digest {request.digest} were uploaded",
            "POST them to /v1/artifacts/<sha256> first",
        )
    tx.touch(content, due_at=None)
    holder, no = ownership.is_holder(tx, item), tx.head.seq + 1
    fields = {
        "no": no,
        "item": item.id,
        "name": name,
        "digest": content.digest,
        "size": content.size,
        "attempt": item.attempt if holder or requirement else 0,
        "seat": tx.caller.seat,
        "created_at": tx.now,
        "directory": request.directory if requirement and requirement.verifier else None,
    }
    artifact = tx.add(Artifact, f"artifact-{no}", "put", fields)
    mark(tx, item, "artifact", note=request.note, detail={"name": name, "digest": content.digest})
    if holder:
        claims.show_life(tx, item)
    standing = None
    if requirement:
        kind = "digest" if requirement.sha256 else "artifact"
        passed = requirement.sha256 in (None, artifact.digest)
        _issue(tx, artifact, kind, DAEMON_CHECK, requirements.policy(requirement), passed, None)
        standing = _take_stock(tx, item, artifact, requirement)
    return Stored(standing, requirements.shown_artifact(artifact))


def _issue(
    tx: Tx, artifact: Artifact, kind: str, by: str, policy: str, passed: bool, output: str | None
) -> Receipt:
    no = tx.head.seq + 1
    fields = {
        "no": no,
        "item": artifact.item,
        "attempt": artifact.attempt,
        "artifact": artifact.id,
        "name": artifact.name,
        "digest": artifact.digest,
        "kind": kind,
        "verifier": by,
        "policy": policy,
        "passed": int(passed),
        "created_at": tx.now,
        "output": output,
    }
    return tx.add(Receipt, f"receipt-{no}", "issued", fields)


def _take_stock(tx: Tx, item: Item, artifact: Artifact, requirement: Requirement) -> Standing:
    """A judge is asked only about an artifact that has passed its other checks."""
    standing = requirements.standings_now(tx, item)[requirement.name]
    if requirement.verdict:
        reviews.withdraw(tx, item, requirement.name)
        if standing.state == "awaiting-verdict":
            reviews.ask(tx, item, artifact, requirement.verdict)
    tx.wake(requirements.topic(item.id))
    return standing


def _record(tx: Tx, item: Item, receipt: Receipt) -> None:
    """Enter a receipt in the row's own history."""
    detail = {"name": receipt.name, "by": receipt.verifier, "passed": bool(receipt.passed)}
    mark(tx, item, receipt.kind, detail=detail)


def _tell_holder(tx: Tx, item: Item, standing: Standing, said: str | None) -> None:
    text = f"{item.short}: {standing.name} {standing.detail}"
    text += f": {clip(said, 500)}" if said else "."
    notices.inform(tx, item.owner, "receipt", item, f"{text} Next: rigctl queue check {item.short}")


def record_run(
    tx: Tx, artifact_id: str, policy: str, passed: bool, output: str, *, tell: bool
) -> None:
    """Keep what a verifier found, unless the attempt has ended meanwhile."""
    artifact = tx.get(Artifact, artifact_id)
    assert artifact
    item = linked(tx, artifact.item)
    if item.closed_at or not item.holder or item.attempt != artifact.attempt or artifact.redacted:
        return
    if authority.ends(tx, item):
        return
    requirement = requirements.named(item, artifact.name)
    assert requirement and requirement.verifier
    receipt = _issue(tx, artifact, "verifier", requirement.verifier, policy, passed, output or None)
    _record(tx, item, receipt)
    current = requirements.latest(requirements.artifacts_now(tx, item), artifact.name)
    if current and current.id == artifact.id:
        standing = _take_stock(tx, item, artifact, requirement)
        if tell:
            _tell_holder(tx, item, standing, None)


@rule(EvidenceApi.verdict)
def verdict(tx: Tx, request: Verdict) -> Judged:
    item = load(tx, request.id)
    require_open(item)
    requirement = _judged_requirement(item, request.name)
    _require_not_holder(tx, item)
    authority.require(tx, item)
    artifact = _reviewed(tx, item, requirement.name, request.digest)
    _require_judge(tx, item, artifact, str(requirement.verdict))
    policy, passed = requirements.policy(requirement), request.outcome == "pass"
    receipt = _issue(tx, artifact, "verdict", tx.caller.seat, policy, passed, request.note)
    _record(tx, item, receipt)
    _tell_holder(tx, item, _take_stock(tx, item, artifact, requirement), request.note)
    return Judged(requirements.shown_receipt(receipt))


def _judged_requirement(item: Item, name: str | None) -> Requirement:
    judged = [each for each in requirements.of(item) if each.verdict]
    meant = [each for each in judged if name in (None, each.name)]
    if len(meant) == 1:
        return meant[0]
    if not judged:
        hint = f"to comment on it: rigctl queue update {item.short} --note TEXT"
        raise invalid(f"{item.id} requires no verdict", hint)
    names = " or ".join(each.name for each in judged)
    raise invalid(f"say which of the verdicts of {item.id} this is", f"add --name {names}")


def _require_not_holder(tx: Tx, item: Item) -> None:
    caller = tx.caller
    if caller.kind == "human":  # or a holder could pass its own work by leaving its name out
        require_person(caller, "give a person's verdict")
    if caller.seat == item.holder:
        raise Denied("own_verdict", f"{caller.seat} holds {item.id}, so another seat must judge it")


def _reviewed(tx: Tx, item: Item, name: str, digest: str | None) -> Artifact:
    """The artifact now, provided that it must be the one that the judge has read."""
    artifact = requirements.latest(requirements.artifacts_now(tx, item), name)
    if artifact is None or artifact.redacted or item.holder is None:
        raise Conflict("evidence_missing", f"{item.id} has no {name} to judge in this attempt")
    if digest is None:
        other = "item = :id AND name = :name AND digest <> :digest LIMIT 1"
        if not tx.find(Artifact, other, id=item.id, name=name, digest=artifact.digest):
            return artifact
        raise Conflict(
            "digest_required",
            f"{name} of {item.id} has had more than one version",
            "add --digest, with the SHA-256 of the one that you reviewed",
        )
    if not artifact.digest.startswith(requirements.digest_prefix(digest)):
        raise Conflict(
            "artifact_changed",
            f"{name} of {item.id} is now {artifact.digest[:12]}, not what you reviewed",
            f"rigctl artifact get {item.short} --name {name}",
        )
    return artifact


def _require_judge(tx: Tx, item: Item, artifact: Artifact, named: str) -> None:
    seat = tx.caller.seat
    if seat in reviews.authors(tx, item, artifact):
        raise Denied("own_verdict", f"{seat} put this file, so another must judge it")
    if named != ANYONE and seat != (judge := reviews.judge_of(tx, item, artifact, named)):
        raise Denied("denied", f"the verdict on {item.id} is for {judge} to give")
