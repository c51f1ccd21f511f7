"""Every setting, read from `config.toml`, then `CQNODE_` variables, then the command line."""

import difflib
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainSerializer, SecretStr, ValidationError

from cqnode.discovery.addresses import NodeUrl
from cqnode.node.agent.policy import McpSettings
from cqnode.node.search.settings import SearchSettings
from cqnode.schema.errors import Invalid, explain
from cqnode.schema.fields import Model, Name
from cqnode.schema.times import DAY_MS, SECOND_MS, duration_ms, duration_text

ENV_PREFIX = "CQNODE_"


def _duration(value: object) -> int:
    """`24h`, or a bare number of seconds."""
    try:
        return int(str(value)) * SECOND_MS if str(value).isdecimal() else duration_ms(str(value))
    except Invalid as error:
        raise ValueError(str(error)) from None


DurationMs = Annotated[
    int, BeforeValidator(_duration), Field(le=36_500 * DAY_MS), PlainSerializer(duration_text)
]


class Settings(Model):
    name: Name | None = None
    host: Name = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 3000
    public_url: NodeUrl | None = None
    plain_http: bool = False
    trust_forwarded_for: bool = False
    tls_certificate: Path | None = None
    tls_key: Path | None = None
    allow_plain_http: bool = False
    mdns: bool = True
    anonymous_read: Literal["none", "public", "all"] = "public"
    repeat_vote_window: DurationMs = DAY_MS
    share_votes: bool = True
    stale_after: DurationMs = 180 * DAY_MS
    session_lifetime: DurationMs = DAY_MS
    max_pending_per_account: Annotated[int, Field(gt=0)] = 10_000
    max_records_per_partner: Annotated[int, Field(gt=0)] = 2_000_000
    database_url: SecretStr | None = None
    database_secret: Annotated[SecretStr, Field(min_length=32)] | None = None
    metrics_token: Annotated[SecretStr, Field(min_length=16)] | None = None
    log_format: Literal["text", "json"] = "text"
    access_log: bool = False
    search: SearchSettings = Field(default_factory=SearchSettings)
    mcp: McpSettings = Field(default_factory=McpSettings)


def setting_names(model: type[Model] = Settings) -> Iterator[str]:
    """A setting under a table is named `table.key`."""
    for name, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Model):
            yield from (f"{name}.{inner}" for inner in setting_names(field.annotation))
        else:
            yield name


def variable_for(name: str) -> str:
    return ENV_PREFIX + name.replace(".", "_").upper()


def _from_file(path: Path) -> dict[str, Any]:
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{path} is not TOML in UTF-8: {error}") from None
    names = list(setting_names())
    values: dict[str, Any] = {}
    for key, value in given.items():
        is_table = isinstance(value, dict) and any(name.startswith(f"{key}.") for name in names)
        values |= {f"{key}.{inner}": part for inner, part in value.items()} if is_table else {key: value}
    for key in values.keys() - names:
        similar = difflib.get_close_matches(key.lower(), names, n=1)
        remedy = f"Did you mean {similar[0]}?" if similar else f"The settings are {', '.join(names)}"
        raise Invalid(f"{path} has no setting named {key}. {remedy}")
    return values


def load_settings(
    path: Path, environment: Mapping[str, str], options: Mapping[str, object]
) -> tuple[Settings, dict[str, str]]:
    """The settings, and where each one that is not a default came from."""
    given = {name: (value, str(path)) for name, value in _from_file(path).items()}
    for name in setting_names():
        if value := environment.get(variable_for(name)):
            given[name] = value, variable_for(name)
    given |= {name: (value, "the command line") for name, value in options.items() if value is not None}

    nested: dict[str, Any] = {}
    for name, (setting, _) in given.items():
        table, _, key = name.rpartition(".")
        (nested.setdefault(table, {}) if table else nested)[key] = setting
    sources = {name: source for name, (_, source) in given.items()}
    try:
        return Settings.model_validate(nested), sources
    except ValidationError as error:
        faulty = ".".join(map(str, error.errors()[0]["loc"])) + "."
        source = next(source for name, source in sources.items() if faulty.startswith(f"{name}."))
        raise Invalid(f"Bad setting in {source}: {explain(error)}") from None
