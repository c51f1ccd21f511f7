"""Putting a backup's keys and settings into a home folder. No file that was there is destroyed."""

import tempfile
from contextlib import suppress
from pathlib import Path

from cqnode.node.backup.archive import small_files
from cqnode.node.files import write_secret
from cqnode.node.home import Home, read_key
from cqnode.node.store.facts import HomeFacts
from cqnode.schema.errors import Invalid


def _is_another_root(home: Home, organisation: str) -> bool:
    with suppress(Invalid):
        return read_key(home.root_key).id != organisation
    return home.root_key.exists()


def install_files(staged: Home, home: Home, facts: HomeFacts) -> Path | None:
    """Gives the folder into which the files that were in the way have been moved, if any were."""
    for key in set(staged.node_keys()) - {staged.node_key(facts.key)}:
        key.unlink()
    wanted = {home.path / name: content for name, content in small_files(staged).items()}
    foreign = [*home.node_keys(), home.connection]
    if _is_another_root(home, facts.organisation):
        foreign.append(home.root_key)

    aside = None
    for path in {*wanted, *foreign}:
        if path.exists() and path.read_bytes() != wanted.get(path):
            aside = aside or Path(tempfile.mkdtemp(dir=home.path, prefix="replaced-"))
            path.rename(aside / path.name)
    for path, content in wanted.items():
        if not path.exists():
            path.parent.mkdir(mode=0o700, exist_ok=True)
            write_secret(path, content)
    return aside
