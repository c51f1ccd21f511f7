"""Which database a home folder uses."""

from pathlib import Path

from pydantic import SecretStr

from cqnode.node.store.connection import Database
from cqnode.node.store.sqlite.database import Sqlite
from cqnode.schema.errors import Invalid


def database_at(url: SecretStr | None, otherwise: Path) -> Database:
    if url is None:
        return Sqlite(otherwise)
    if not url.get_secret_value().startswith(("postgresql://", "postgres://")):
        raise Invalid("database_url must begin with postgresql://. Leave it unset for SQLite")
    try:
        from cqnode.node.store.postgres.database import Postgres
    except ModuleNotFoundError:
        raise Invalid("database_url needs the postgres extra: pip install 'cqnode[postgres]'") from None
    return Postgres(url.get_secret_value())
