"""`cqnode completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

_SHELLS = {shell.name: shell for shell in (BashComplete, ZshComplete, FishComplete)}


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell.

    \b
    Examples:
      cqnode completion bash > ~/.local/share/bash-completion/completions/cqnode
      cqnode completion fish > ~/.config/fish/completions/cqnode.fish
      eval "$(cqnode completion zsh)"    # in ~/.zshrc, after compinit
    """
    click.echo(_SHELLS[shell](context.find_root().command, {}, "cqnode", "_CQNODE_COMPLETE").source())
