"""The home folder: settings, secret keys and the database."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cqnode.schema.errors import Invalid
from cqnode.sync.keys import SecretKey


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def locate(cls, chosen: Path | None = None) -> Self:
        if given := chosen or os.environ.get("CQNODE_HOME"):
            return cls(Path(given).expanduser().absolute())
        import platformdirs

        return cls(platformdirs.user_data_path("cqnode", appauthor=False))

    @property
    def config(self) -> Path:
        return self.path / "config.toml"

    @property
    def database(self) -> Path:
        return self.path / "cqnode.db"

    @property
    def connection(self) -> Path:
        """Only a laptop's home has one."""
        return self.path / "connection.json"

    @property
    def keys(self) -> Path:
        return self.path / "keys"

    @property
    def root_key(self) -> Path:
        return self.keys / "root.pem"

    def node_key(self, key_id: str) -> Path:
        return self.keys / f"{key_id.removeprefix('did:key:')}.pem"

    def prepare(self) -> None:
        """Make the folder, or take over one that was made for us, for its owner alone."""
        if not self.database.exists():
            self.keys.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not hasattr(os, "geteuid") or self.path.stat().st_uid == os.geteuid():
                self.path.chmod(0o700)
            self.database.touch(mode=0o600)


def write_secret(path: Path, data: bytes) -> None:
    """Replace a file in one step, durably, readable by its owner alone."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)


def read_key(path: Path) -> SecretKey:
    try:
        return SecretKey.from_pem(path.read_bytes())
    except (OSError, ValueError, TypeError) as error:
        raise Invalid(f"Cannot read an Ed25519 key in PEM from {path}: {error}") from None
