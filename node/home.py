"""The home folder: settings, secret keys and the database."""

import os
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
        cq_url = os.environ.get("CQ_LOCAL_DATABASE_URL", "")
        if cq_url and not cq_url.startswith("sqlite:///"):
            raise Invalid(
                "CQ_LOCAL_DATABASE_URL must be a sqlite:/// URL. Unset it, or choose a folder with --home"
            )
        if cq_database := cq_url.removeprefix("sqlite:///") or os.environ.get("CQ_LOCAL_DB_PATH"):
            return cls(Path(f"{cq_database}.cqnode").expanduser().absolute())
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

    def node_keys(self) -> list[Path]:
        return list(self.keys.glob("z6Mk*.pem"))  # How the did:key of every Ed25519 key begins.

    @property
    def database_secret(self) -> Path:
        return self.keys / "database.secret"

    def prepare(self) -> None:
        """Make the folder, or take over one that was made for us, for its owner alone."""
        if not self.database.exists():
            self.keys.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not hasattr(os, "geteuid") or self.path.stat().st_uid == os.geteuid():
                self.path.chmod(0o700)

    def prepare_database(self) -> None:
        """SQLite would make the file readable by all. Closing one that is open would drop its locks."""
        if not self.database.exists():
            self.database.touch(mode=0o600)


def read_key(path: Path) -> SecretKey:
    try:
        return SecretKey.from_pem(path.read_bytes())
    except (OSError, ValueError, TypeError) as error:
        raise Invalid(f"Cannot read an Ed25519 key in PEM from {path}: {error}") from None
