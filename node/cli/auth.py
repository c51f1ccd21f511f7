"""`auth`: a user's own account on a node elsewhere, with cq's flags and output."""

import asyncio
import os
import sys
import threading
import webbrowser
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import quote

import click

from cqnode.discovery.transport import Transport
from cqnode.node.accounts.api_keys import KeyRequest, key_state
from cqnode.node.accounts.sessions import Login, Session
from cqnode.node.accounts.terminal import PROVIDER
from cqnode.node.cli.accounts import password_stdin_option, read_password
from cqnode.node.cli.output import format_option, labelled, note, report, say
from cqnode.node.cli.running import chosen_home
from cqnode.node.client.signing_in import (
    UNSUPPORTED,
    AccountApi,
    Keys,
    NewKey,
    SavedSession,
    SessionEnded,
    token_from_browser,
)
from cqnode.node.laptop.connection import Choice, Target
from cqnode.node.settings import load_settings
from cqnode.schema.errors import Invalid, RemoteError, Unauthenticated

_TIMEOUT_SECONDS = 30
_KEYS_PATH = "/users/me/api-keys"


_pin_option = click.option("--pin", help="The node's TLS key, if it made its own certificate.")


def _choice() -> Choice:
    meta = click.get_current_context().meta
    return Choice.of(meta.get("addr"), "", meta.get("timeout"))


def _session() -> SavedSession:
    session, asked = SavedSession.saved(chosen_home()), _choice().addr
    if session is None:
        raise Unauthenticated("Not signed in. Run `cqnode auth login`")
    if asked and Target.of(asked).url != session.url:
        raise Unauthenticated(f"Signed in to {session.url}, not to {asked}. Run `cqnode auth login`")
    return session


def _node(pin: str | None) -> Target:
    target = _choice().target(chosen_home())
    if target is None:
        raise Invalid("No node is set. Give its address with --addr or CQ_ADDR")
    return Target.of(target.url, pin=pin or target.pin)


def _calling[Result](target: Target, work: Callable[[AccountApi], Awaitable[Result]]) -> Result:
    home = chosen_home()
    settings, _ = load_settings(home.config, os.environ, {})

    async def run() -> Result:
        async with Transport(settings.allow_plain_http) as transport:
            return await work(
                AccountApi(transport, home, target, _choice().timeout_seconds or _TIMEOUT_SECONDS)
            )

    return asyncio.run(run())


def _as_user[Result](method: str, path: str, reply: type[Result], **more: Any) -> Result:
    session = _session()
    return _calling(session, lambda api: api.call(method, path, reply, session.key, **more))


def _open_browser(link: str) -> None:
    note(f"Sign in at: {link}")
    if sys.stdin.isatty() and link.startswith(("http://", "https://")):
        # A text browser does not return until it is closed.
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()


def _end_session(everywhere: bool) -> str:
    try:
        _as_user("POST", "/auth/logout", object, params={"all_devices": str(everywhere).lower()})
    except SessionEnded:
        return "Signed out. This session had already ended, so the node ended no other."
    except RemoteError as error:
        if error.status not in UNSUPPORTED:
            raise
        return "Signed out here. That server cannot end a session, so it lasts until it expires."
    return f"Signed out, and ended {'every' if everywhere else 'the'} session on the node."


@click.group()
def auth() -> None:
    """Sign in to a node from this terminal, and manage your API keys on it."""


@auth.command()
@_pin_option
def providers(pin: str | None) -> None:
    """List the ways to sign in."""
    say("\n".join(_calling(_node(pin), AccountApi.providers)))


@auth.command()
@click.argument("provider", default=PROVIDER)
@click.option("--username", help="Sign in with a password, where there is no browser.")
@password_stdin_option
@_pin_option
def login(provider: str, username: str | None, password_stdin: bool, pin: str | None) -> None:
    """Sign in through the node's own page, in a browser on this machine."""
    target = _node(pin)
    password = read_password(password_stdin, is_new=False) if username else None
    if (username or password_stdin) and password is None:
        raise Invalid("To pipe in a password, give both --username and --password-stdin")

    async def sign_in(api: AccountApi) -> SavedSession:
        if username is None or password is None:
            return await api.keep(await token_from_browser(api, provider, _open_browser))
        given = Login(username=username, password=password)
        return await api.keep((await api.call("POST", "/auth/login", Session, body=given))["token"])

    say(f"Signed in as {_calling(target, sign_in).username}.")


@auth.command()
@format_option
def status() -> None:
    """Say who is signed in, without asking the node."""
    session = _session()
    report(
        {"server": session.url, "username": session.username},
        labelled({"Server": session.url, "Signed in": session.username}),
    )


@auth.command()
@click.option("--revoke", is_flag=True, help="Also end the session on the node.")
@click.option("--all-devices", is_flag=True, help="With --revoke, end all your sessions.")
def logout(revoke: bool, all_devices: bool) -> None:
    """Forget the session."""
    if all_devices and not revoke:
        raise click.UsageError("--all-devices needs --revoke.")
    path = SavedSession.path(chosen_home())
    words = _end_session(all_devices) if revoke and path.exists() else "Signed out."
    path.unlink(missing_ok=True)
    say(words)


@auth.group()
def key() -> None:
    """Your API keys."""


@key.command()
@click.option("--name", required=True, help="What the key is for.")
@click.option("--ttl", required=True, help="How long it lasts, such as 90d. At most 365d.")
@click.option("--labels", multiple=True, help="Repeat it, or separate labels with commas.")
def create(name: str, ttl: str, labels: tuple[str, ...]) -> None:
    """Make an API key, and print its token. It is not shown again."""
    request = KeyRequest(name=name, ttl=ttl, labels=",".join(labels).split(","))
    made = _as_user("POST", _KEYS_PATH, NewKey, body=request)
    note(f"Made key {made['id']}, good until {made['expires_at']}")
    say(made["token"])


@key.command("list")
@format_option
def list_keys() -> None:
    """List your API keys: id, prefix, state, expiry, name and labels, separated by tabs."""
    keys = _as_user("GET", _KEYS_PATH, Keys)["data"]
    rows = [
        (k["id"], k["prefix"], key_state(k), k["expires_at"] or "-", k["name"], ",".join(k["labels"]) or "-")
        for k in keys
    ]
    report({"data": keys, "count": len(keys)}, "\n".join(map("\t".join, rows)))
    if not keys:
        note("No API keys.")


@key.command()
@click.argument("key_id", metavar="ID")
def revoke(key_id: str) -> None:
    """Revoke one of your API keys."""
    _as_user("POST", f"{_KEYS_PATH}/{quote(key_id.strip(), safe='')}/revoke", object)
    note(f"Revoked API key {key_id}.")
