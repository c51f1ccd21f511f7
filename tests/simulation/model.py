"""What an organisation should serve, given some records. It shares no code with the product.

A record here is its payload as a dictionary, with `unit` and `successor` as (organisation, id) tuples.
"""

import base64
import json
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import base58
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

_TYPE = b"application/vnd.cqnode.record.v1+json"
_STRICTNESS = ["trust", "review", "distrust", "accept", "block"]


class Served(NamedTuple):
    origin: str
    summary: str
    tier: str
    confidence: int
    confirmations: int
    superseded_by: str | None
    is_ranked: bool


@lru_cache(maxsize=4096)
def read(payload, signature):
    record = json.loads(payload)
    key = Ed25519PublicKey.from_public_bytes(base58.b58decode(record["key"].removeprefix("did:key:z"))[2:])
    try:
        key.verify(signature, b"DSSEv1 %d %b %d %b" % (len(_TYPE), _TYPE, len(payload), payload))
    except InvalidSignature:
        return record | {"kind": "forgery", "unit": None}
    return record | {name: tuple(record[name]) if name in record else None for name in ("unit", "successor")}


def payload_of(line):
    return base64.b64decode(json.loads(line)["payload"])


class Model:
    def __init__(self, us, records):
        self.us = us
        keys = [r for r in records if r["kind"] == "key" and r["key"] == r["org"]]
        self.revoked = {(r["org"], r["subject"]) for r in keys if r["revoked"]}
        self.live_keys = {(r["org"], r["subject"]) for r in keys} - self.revoked
        signed = (r for r in records if (r["org"], r["key"]) in self.live_keys)
        self.valid = [r for r in signed if r["org"] == us or r["audience"] == "public"]
        self._valid = defaultdict(list)
        for r in self.valid:
            self._valid[r["kind"], r["unit"]].append(r)
        self.retracted = {unit for kind, unit in self._valid if kind == "retraction"}

    def on(self, unit, kind):
        return [] if unit in self.retracted else self._valid.get((kind, unit), [])

    def stance(self, org, domains):
        if org == self.us:
            return "trust"
        ruling = _latest(r for r in self.on(None, "ruling") if r["subject"] == org)
        if ruling and "domains" in ruling and not set(ruling["domains"]) & set(domains):
            return ruling.get("otherwise", "distrust")
        return ruling["verdict"] if ruling else "distrust"

    def served(self, audiences):
        """By id, for readers who may see the records of these `audiences`."""
        shown = {}
        for kind, unit in self._valid:
            approvals = [r for r in self.on(unit, "unit") if r["audience"] in audiences and kind == "unit"]
            if approvals:
                # Two offices may have approved different texts under one id.
                approval = min(approvals, key=lambda r: (r["audience"] != "public", r["time"]))
                if self._is_accepted(approval):
                    shown[unit] = approval
        return {unit[1]: self._describe(approval, shown, audiences) for unit, approval in shown.items()}

    def _is_accepted(self, approval):
        stance = self.stance(approval["org"], approval["content"]["domains"])
        ruling = _latest(r for r in self.on(approval["unit"], "ruling") if r["verdict"] != "clear")
        if ruling and stance != "distrust":
            return ruling["verdict"] == "accept"
        return stance == "trust"

    def _describe(self, approval, shown, audiences):
        confidence, confirmations = 50, 1
        for vote in self._votes(approval, audiences):
            confidence = max(0, min(100, confidence + (-15 if "flag" in vote else 10)))
            confirmations += "flag" not in vote
        successor = self._successor(approval["unit"], audiences)
        return Served(
            origin=approval["org"],
            summary=approval["content"]["insight"]["summary"],
            tier=approval["audience"],
            confidence=confidence,
            confirmations=confirmations,
            superseded_by=successor[1] if successor in shown else None,
            is_ranked=confidence > 0 and successor is None,
        )

    def _votes(self, approval, audiences):
        unit, domains = approval["unit"], approval["content"]["domains"]
        theirs, ours = {}, {}
        for vote in sorted(self.on(unit, "vote"), key=lambda r: (r["time"], r["id"])):
            if vote["audience"] not in audiences:
                continue
            if vote["org"] == self.us:
                ours.setdefault(vote["id"], vote)
            elif vote["org"] == unit[0] or self.stance(vote["org"], domains) == "trust":
                theirs[vote["org"]] = vote
        cleared = {flag for ruling in self.on(unit, "ruling") for flag in ruling.get("flags", ())}
        in_order = [theirs[org] for org in sorted(theirs)] + list(ours.values())
        return [vote for vote in in_order if vote["id"] not in cleared]

    def _successor(self, unit, audiences):
        chain = [unit]
        while named := [r for r in self.on(chain[-1], "supersession") if r["audience"] in audiences]:
            successor = min((r["successor"] for r in named), key=lambda ref: ref[1])
            if successor == unit:
                return None
            if successor in chain:
                break
            chain.append(successor)
        return chain[1] if len(chain) > 1 else None


def _latest(rulings):
    def precedence(ruling):
        return ruling["time"], _STRICTNESS.index(ruling["verdict"]), repr(ruling.get("domains"))

    return max(rulings, key=precedence, default=None)
