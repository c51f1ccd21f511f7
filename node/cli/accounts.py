"""`user` and `key`."""

import sys

import click

from cqnode.node.accounts import api_keys, users
from cqnode.node.accounts.api_keys import KeyRequest, key_state
from cqnode.node.accounts.caller import OPERATOR, Role
from cqnode.node.cli.output import format_option, note, report, table
from cqnode.node.cli.running import on_node
from cqnode.node.federation.founding import found
from cqnode.node.node import Node
from cqnode.schema.errors import Invalid

_ROLES = click.Choice(Role, case_sensitive=False)
password_stdin_option = click.option(
    "--password-stdin", is_flag=True, help="Read the password from standard input."
)


def read_password(from_stdin: bool, is_new: bool = True) -> str | None:
    if from_stdin:
        return sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=is_new, err=True))
    return None


@click.group()
def user() -> None:
    """The node's accounts."""


@user.command("add")
@click.argument("name")
@click.option("--role", type=_ROLES, default=Role.MEMBER, show_default="member")
@password_stdin_option
@format_option
@on_node
async def add_user(node: Node, name: str, role: Role, password_stdin: bool) -> None:
    """Add a user. Members query, propose and vote; reviewers also decide; admins also run the node."""
    password = read_password(password_stdin)
    await found(node)
    report(await users.add_user(node, OPERATOR, name, role, password), f"Added {name} as {role}")
    if password is None:
        note(f"{name} can hold API keys, and cannot sign in until `cqnode user passwd` gives them a password")


@user.command("list")
@format_option
@on_node
async def list_users(node: Node) -> None:
    """List the users."""
    profiles = await users.list_users(node, OPERATOR)
    rows = [(one["username"], one["role"], one["created_at"]) for one in profiles]
    report(profiles, table(["NAME", "ROLE", "ADDED"], rows) if rows else "No users.")


@user.command()
@click.argument("name")
@password_stdin_option
@on_node
async def passwd(node: Node, name: str, password_stdin: bool) -> None:
    """Set a user's password, and end their sessions."""
    password = read_password(password_stdin)
    if password is None:
        raise Invalid("There is no terminal to ask for the password on. Pipe it in, with --password-stdin")
    await users.set_password(node, OPERATOR, name, password)
    note(f"Changed the password of {name}")


@user.command("role")
@click.argument("name")
@click.argument("role", type=_ROLES)
@on_node
async def set_role(node: Node, name: str, role: Role) -> None:
    """Change a user's role."""
    await users.set_role(node, OPERATOR, name, role)
    note(f"{name} is now {role}")


@user.command()
@click.argument("name")
@on_node
async def remove(node: Node, name: str) -> None:
    """Remove a user. Their keys and sessions end at once; their units and votes stay."""
    await users.remove_user(node, OPERATOR, name)
    note(f"Removed {name}")


@click.group()
def key() -> None:
    """API keys, which agents use."""


@key.command()
@click.argument("username", metavar="USER")
@click.option("--name", default="agent", show_default=True, help="What the key is for.")
@click.option("--ttl", default="90d", show_default=True, help="How long it lasts, up to 365d.")
@click.option("--labels", default="", help="Separated by commas.")
@format_option
@on_node
async def create(node: Node, username: str, name: str, ttl: str, labels: str) -> None:
    """Make an API key, and print its token. It is not shown again."""
    request = KeyRequest(name=name, ttl=ttl, labels=labels.split(","))
    made = await api_keys.create_key(node, OPERATOR, username, request)
    note(f"Made key {made['id']} for {made['username']}, good until {made['expires_at']}")
    report(made, made["token"])


@key.command("list")
@click.argument("username", metavar="[USER]", required=False)
@format_option
@on_node
async def list_keys(node: Node, username: str | None) -> None:
    """List API keys, newest first."""
    keys = await api_keys.list_keys(node, OPERATOR, username)
    rows = [
        (k["id"], k["username"], k["name"], key_state(k), k["expires_at"], k["last_used_at"]) for k in keys
    ]
    report(keys, table(["ID", "USER", "NAME", "STATE", "EXPIRES", "LAST USED"], rows) if rows else "No keys.")


@key.command()
@click.argument("key_id", metavar="ID")
@on_node
async def revoke(node: Node, key_id: str) -> None:
    """Revoke an API key. A running server refuses it at once."""
    await api_keys.revoke_key(node, OPERATOR, key_id, None)
    note(f"Revoked key {key_id}")
