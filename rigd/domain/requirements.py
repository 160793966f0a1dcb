"""What a row must show before it can succeed, and how far it has."""

import re
from collections.abc import Iterable, Sequence
from hashlib import sha256

from msgspec import json

from rigctl.api import execution as api
from rigctl.api.execution import Standing
from rigctl.api.item import CHECKS, Requirement
from rigctl.errors import Conflict, NotFound, invalid
from rigd.config import Config
from rigd.config.evidence import Verifier
from rigd.model.evidence import Artifact, Receipt
from rigd.model.item import Item
from rigd.model.seat import Seat
from rigd.model.times import moment
from rigd.store.tx import Tx

NAME = re.compile(r"\w[\w.+-]{0,59}")  # safe as a file's name, and as a word in a shell
DIGEST = re.compile("[0-9a-f]{64}")
ANYONE = "any"
FORM = "write NAME[,sha256=HEX][,verifier=NAME][,verdict[=SEAT]]"
OF_ATTEMPT = "item = :id AND attempt = :attempt ORDER BY no"

_decode = json.Decoder(list[Requirement]).decode


def topic(item_id: str) -> str:
    """Of every commit that may change where a row's requirements stand."""
    return f"evidence {item_id}"


def of(item: Item) -> list[Requirement]:
    return _decode(item.requires) if item.requires else []


def named(item: Item, name: str) -> Requirement | None:
    return next((each for each in of(item) if each.name == name), None)


def artifact_name(given: str) -> str:
    if not NAME.fullmatch(given):
        raise invalid(
            f"{given[:80]!r} cannot name an artifact",
            "use up to 60 letters, digits and . _ + -, starting with a letter or a digit",
        )
    return given


def whole_digest(given: str) -> str:
    digest = given.lower().removeprefix("sha256:")
    if not DIGEST.fullmatch(digest):
        raise invalid(f"{given[:80]!r} is not a SHA-256 digest", "it has 64 hex digits")
    return digest


def digest_prefix(given: str) -> str:
    prefix = given.lower().removeprefix("sha256:")
    if not re.fullmatch("[0-9a-f]{8,64}", prefix):
        raise invalid("digest must be the first 8 or more hex digits of a SHA-256")
    return prefix


def verifier_named(config: Config, name: str) -> Verifier:
    if name not in config.verifiers:
        raise NotFound(
            "unknown_verifier",
            f"this daemon has no verifier {name[:80]!r}",
            f"verifiers: {', '.join(config.verifiers) or 'none'}; "
            "add one to config.toml, then: rigctl daemon stop",
        )
    return config.verifiers[name]


def as_stored(tx: Tx, given: Sequence[str], destination: Seat, rig: str | None) -> str:
    """Read the values of `--require`, for a row of this destination."""
    found: dict[str, Requirement] = {}
    for spec in given:
        requirement = _parse(tx, spec, rig)
        if found.setdefault(requirement.name, requirement) != requirement:
            raise invalid(f"{requirement.name} is required twice", FORM)
    require_not_judge(found.values(), destination)
    return json.encode(list(found.values())).decode()


def require_not_judge(required: Iterable[Requirement], destination: Seat) -> None:
    """A row could never succeed in the hands of the seat that must judge it."""
    for each in required:
        if each.verdict == destination.id:
            raise invalid(
                f"{destination.id} gives the verdict on {each.name}, so the work cannot be its own",
                "a judge is asked when the holder puts the artifact, and needs no row",
            )


def _parse(tx: Tx, spec: str, rig: str | None) -> Requirement:
    name, *terms = (part.strip() for part in spec.split(","))
    if not NAME.fullmatch(name):
        raise invalid(f"require: {spec[:80]!r} does not start with an artifact's name", FORM)
    requirement = Requirement(name)
    for term in terms:
        key, equals, value = (part.strip() for part in term.partition("="))
        key = key.lower()
        if key not in CHECKS or getattr(requirement, key):
            raise invalid(f"require {name}: {term[:80]!r} is unknown, or repeated", FORM)
        if key == "sha256":
            requirement.sha256 = whole_digest(value)
        elif key == "verifier":
            verifier_named(tx.config, value)
            requirement.verifier = value
        elif equals and value.lower() != ANYONE:
            judge = tx.roster.resolve(value, rig)
            if judge.kind == "pool":
                raise invalid(f"{judge.id} is a pool, and only a seat gives a verdict")
            requirement.verdict = judge.id
        else:
            requirement.verdict = ANYONE
    return requirement


def policy(requirement: Requirement, verifier: Verifier | None = None) -> str:
    return sha256(json.encode((requirement, verifier), order="sorted")).hexdigest()


def latest(artifacts: Sequence[Artifact], name: str) -> Artifact | None:
    return next((each for each in reversed(artifacts) if each.name == name), None)


def standings(
    item: Item, artifacts: Sequence[Artifact], receipts: Sequence[Receipt], config: Config
) -> list[Standing]:
    """Only the present claim's evidence counts, or for a closed row, the last claim's."""
    attempt = item.attempt if item.holder else None
    artifacts = [each for each in artifacts if each.attempt == attempt]
    receipts = [each for each in receipts if each.attempt == attempt]
    return [_standing(item, each, artifacts, receipts, config) for each in of(item)]


def _standing(
    item: Item,
    requirement: Requirement,
    artifacts: Sequence[Artifact],
    receipts: Sequence[Receipt],
    config: Config,
) -> Standing:
    name = requirement.name
    artifact = latest(artifacts, name)
    if artifact is None or (artifact.redacted and item.closed_at is None):
        return Standing(name, "missing", "has not been put in this attempt", None, [])
    verifier = config.verifiers.get(requirement.verifier or "")
    in_force = verifier and item.closed_at is None and policy(requirement, verifier)
    last: dict[tuple[str, str], Receipt] = {}
    for receipt in receipts:
        # A verdict is about bytes. A verifier may also read a directory, so each put runs it anew.
        same_bytes = (receipt.name, receipt.digest) == (name, artifact.digest)
        counts = same_bytes if receipt.kind == "verdict" else receipt.artifact == artifact.id
        if counts and not (receipt.kind == "verifier" and in_force and receipt.policy != in_force):
            last[receipt.kind, receipt.verifier] = receipt
    state, detail = _judge(requirement, list(last.values()))
    return Standing(name, state, detail, artifact.digest, list(map(shown_receipt, last.values())))


def _judge(requirement: Requirement, receipts: list[Receipt]) -> tuple[str, str]:
    for receipt in receipts:
        if not receipt.passed and receipt.kind == "digest":
            return "failed", f"is not the file with the digest {requirement.sha256}"
        if not receipt.passed:
            return "failed", f"was failed by {receipt.verifier}"
    kinds = {receipt.kind for receipt in receipts}
    if ("digest" if requirement.sha256 else "artifact") not in kinds:
        return "missing", "has no receipt"
    if requirement.verifier and "verifier" not in kinds:
        return "checking", f"has yet to pass {requirement.verifier}"
    if requirement.verdict and "verdict" not in kinds:
        judge = "another seat" if requirement.verdict == ANYONE else requirement.verdict
        return "awaiting-verdict", f"awaits the verdict of {judge}"
    if judges := [each.verifier for each in receipts if each.kind in ("verifier", "verdict")]:
        return "met", f"was passed by {' and '.join(judges)}"
    return "met", "has the required digest" if requirement.sha256 else "is there"


def artifacts_now(tx: Tx, item: Item) -> list[Artifact]:
    return tx.find(Artifact, OF_ATTEMPT, id=item.id, attempt=item.attempt)


def standings_now(tx: Tx, item: Item) -> dict[str, Standing]:
    receipts = tx.find(Receipt, OF_ATTEMPT, id=item.id, attempt=item.attempt)
    found = standings(item, artifacts_now(tx, item), receipts, tx.config)
    return {standing.name: standing for standing in found}


def require_met(tx: Tx, item: Item) -> None:
    unmet = [each for each in standings_now(tx, item).values() if each.state != "met"]
    if not unmet:
        return
    hint = f"rigctl artifact put {item.short} FILE --name {unmet[0].name}"
    if item.holder is None:
        hint = f"rigctl queue claim {item.short}, then {hint}"
    elif unmet[0].state in ("checking", "awaiting-verdict"):
        hint = f"wait for it: rigctl queue check {item.short} --verdicts"
    lacks = "; ".join(f"{each.name} {each.detail}" for each in unmet)
    raise Conflict("evidence_missing", f"{item.id} lacks evidence: {lacks}", hint)


def shown_receipt(receipt: Receipt) -> api.Receipt:
    return api.Receipt(
        *(receipt.id, receipt.item, receipt.attempt, receipt.name, receipt.digest, receipt.kind),
        *(receipt.verifier, receipt.policy, bool(receipt.passed), moment(receipt.created_at)),
        receipt.output,
    )


def shown_artifact(artifact: Artifact) -> api.Artifact:
    return api.Artifact(
        *(artifact.id, artifact.item, artifact.name, artifact.digest, artifact.size),
        *(artifact.attempt, artifact.seat, moment(artifact.created_at), artifact.directory),
        bool(artifact.redacted),
    )
