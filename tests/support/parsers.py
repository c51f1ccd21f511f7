"""Each parser that we wrote, with good input for it and the one error by which it may refuse."""

import base64
import io
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from cqnode.node.agent.hosts import jsonc, toml
from cqnode.node.console import forms
from cqnode.node.settings import load_settings
from cqnode.node.transfer.forms import shortened
from cqnode.node.transfer.json_files import read_rows
from cqnode.schema.errors import Invalid, RemoteError
from cqnode.schema.times import duration_ms
from cqnode.sync.envelope import Envelope
from cqnode.sync.feed import Page, write_page
from cqnode.sync.hello import HELLO_TYPE, Hello, Proof
from cqnode.sync.pairing import INVITE_PREFIX, Invite
from cqnode.sync.records import RECORD_TYPE, read_record
from support.histories import US, history, signed
from support.lessons import lesson

_ID, _TIME = "ku_" + "a" * 32, "2026-03-31T14:05:00Z"
_ENVELOPES = [US.certificate.envelope, *(signed(record).envelope for record in history(1, 40))]
_INVITE = {"url": "https://cq.example.com:8443/cq", "org": US.org, "secret": "a" * 32, "same_org": True}
_HELLO = Hello(nonce="n", org=US.org, node=US.node, name="us", time=1, url="https://cq.example.com")
_SERVER = {"command": "cqnode", "args": ["mcp"]}

STORED_UNIT = lesson(
    "A unit with every field",
    id=_ID,
    tier="private",
    context={"languages": ["go"], "frameworks": ["gin"], "pattern": "retry"},
    extensions={"a:b": {"c": [1]}},
    evidence={"confidence": 0.7, "confirmations": 3, "first_observed": _TIME, "last_confirmed": _TIME},
    flags=[{"reason": "duplicate", "timestamp": _TIME, "detail": "See the other", "duplicate_of": _ID}],
    created_by="agent",
    superseded_by=None,
    review={"status": "approved", "reviewed_by": "admin", "reviewed_at": _TIME, "created_at": _TIME},
)
_UNITS = [
    STORED_UNIT,
    {"knowledge_unit": STORED_UNIT, "status": "pending"},
    lesson("A seed", _target_confidence=0.2, _flag_reason="stale", domain="sql"),
]


class Parser(NamedTuple):
    read: Callable[[bytes], object]
    refusal: type[Exception] | tuple[type[Exception], ...]
    samples: list[bytes]

    def takes(self, data):
        try:
            self.read(data)
        except self.refusal:
            return False
        return True


def _record(data):
    record = read_record(data)
    assert read_record(record.model_dump_json().encode()) == record


def _envelope(data):
    envelope = Envelope.parse(RECORD_TYPE, data)
    assert Envelope.parse(RECORD_TYPE, envelope.to_json()) == envelope
    envelope.is_signed_by(US.key.id)


def _invite(data):
    """Encoded here, or damage would seldom get past the base64."""
    invite = Invite.parse(INVITE_PREFIX + base64.urlsafe_b64encode(data).decode())
    assert Invite.parse(str(invite)) == invite


def _greeting(data):
    sealed = Envelope.seal(HELLO_TYPE, data, US.key).to_json().decode()
    Proof(certificate=US.certificate.envelope.to_json().decode(), hello=sealed).check("n")


def _import_file(data):
    rows = list(read_rows(io.BufferedReader(io.BytesIO(data))))
    entries = [one.entry() for row in rows for one in (row, row._replace(document=shortened(row.document)))]
    for entry in entries:
        if isinstance(entry, Invalid):
            raise entry


def _settings(data):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "config.toml")).write_bytes(data)
        load_settings(path, {}, {})[0].model_dump(mode="json")


def _editing_with(editor):
    def edit(data):
        before = editor.load(data.decode())
        if not isinstance(before, dict) or not isinstance(before.get("servers", {}), dict):
            raise ValueError("installing refuses such a file before it edits")
        edited = editor.assign(data.decode(), ["servers", "cq"], _SERVER)
        servers = before.get("servers", {}) | {"cq": _SERVER}
        assert _comparable(editor.load(edited)) == _comparable(before | {"servers": servers})
        assert "cq" not in editor.load(editor.remove(edited, ["servers", "cq"])).get("servers", {})

    return edit


def _comparable(settings):
    return json.dumps(settings, sort_keys=True, default=str)


def _as_typed(parse):
    return lambda data: parse(data.decode(errors="surrogateescape"))


PARSERS = {
    "record": Parser(_record, Invalid, [envelope.payload for envelope in _ENVELOPES]),
    "envelope": Parser(_envelope, Invalid, [envelope.to_json() for envelope in _ENVELOPES[:3]]),
    "feed page": Parser(Page.read, RemoteError, [write_page("abc", _ENVELOPES[:2]), write_page("", [])]),
    "invite": Parser(_invite, Invalid, [json.dumps(_INVITE).encode()]),
    "invite text": Parser(_as_typed(Invite.parse), Invalid, [str(Invite(**_INVITE)).encode()]),
    "greeting": Parser(_greeting, (Invalid, ValidationError), [_HELLO.model_dump_json().encode()]),
    "duration": Parser(_as_typed(duration_ms), Invalid, [b"90d", b"15m"]),
    "form": Parser(forms.parse, Invalid, [b"summary=a+b%0D%0A&domains=%C3%A9&domains="]),
    "import file": Parser(
        _import_file,
        Invalid,
        [
            "\n".join(map(json.dumps, _UNITS)).encode(),
            json.dumps(_UNITS).encode(),
            json.dumps({"data": _UNITS[2:]}, indent=1).encode("utf-16"),
        ],
    ),
    "config.toml": Parser(
        _settings,
        Invalid,
        [b'name = "a"\npublic_url = "https://a.example/b"\nstale_after = "9d"\n[search.aliases]\nc = "d"\n'],
    ),
    "JSON settings": Parser(
        _editing_with(jsonc),
        (ValueError, RecursionError),
        [b'// a\n{"servers": {"b": {"args": [1,],}, /* c */},\n"d": null // e\n}\n', b'{"a":1}', b""],
    ),
    "TOML settings": Parser(
        _editing_with(toml),
        (ValueError, RecursionError),
        [
            b'a = 1 # b\n[servers.c]\nargs = ["d"]\n\n# e\n[[f]]\ng = """\nh"""\n'
            b"[servers.cq]\ni.j = 1979-05-27\n",
            b'servers = { a = { b = "c" } }\n',
            b'servers.a.b = "c"\n[d]\n',
        ],
    ),
}
