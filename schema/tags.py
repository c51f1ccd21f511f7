"""Folding and aliases: the spellings of a tag, language, framework or pattern that count as one."""

import hashlib
import re
from collections.abc import Mapping
from functools import lru_cache

SEPARATOR = "-"
_SEPARATORS = re.compile(r"[\s_/-]+")


@lru_cache(maxsize=1 << 16)
def fold(tag: str) -> str:
    """`Connection_Pooling` is `connection-pooling`. Other marks count: `c`, `c++` and `c#` stay apart."""
    return _SEPARATORS.sub(SEPARATOR, tag.strip().lower())


# Only other names for the very same thing. A short form with two meanings, such as `tf`, is left out.
_OTHER_NAMES = {
    ".net": "dotnet dot-net",
    "accessibility": "a11y",
    "amazon-web-services": "aws",
    "angular": "angular2",
    "authentication": "authn",
    "authorization": "authz authorisation",
    "c#": "csharp c-sharp",
    "c++": "cpp cplusplus cxx",
    "ci-cd": "cicd",
    "command-line": "cli",
    "configuration": "config",
    "database": "db databases",
    "dependencies": "deps dependency",
    "documentation": "docs",
    "elasticsearch": "elastic-search",
    "environment-variables": "env-vars envvars environment-variable",
    "express": "expressjs express.js",
    "f#": "fsharp f-sharp",
    "github-actions": "gha gh-actions github-action",
    "go": "golang",
    "google-cloud": "gcp google-cloud-platform",
    "graphql": "gql",
    "homebrew": "brew",
    "internationalization": "i18n internationalisation",
    "javascript": "js ecmascript",
    "kubernetes": "k8s kube",
    "localization": "l10n localisation",
    "macos": "osx os-x mac-os macosx",
    "markdown": "md",
    "mongodb": "mongo",
    "neovim": "nvim",
    "next.js": "nextjs next-js",
    "node.js": "nodejs node-js",
    "nuxt": "nuxtjs nuxt.js",
    "objective-c": "objc obj-c",
    "observability": "o11y",
    "opentelemetry": "otel open-telemetry",
    "postgresql": "postgres pg pgsql",
    "powershell": "pwsh",
    "protobuf": "protocol-buffers",
    "python": "py python3",
    "pytorch": "torch",
    "rails": "ruby-on-rails ror",
    "react": "reactjs react.js",
    "regex": "regexp regular-expressions regular-expression",
    "ruby": "rb",
    "rust": "rustlang rust-lang",
    "scikit-learn": "sklearn",
    "sql-server": "mssql sqlserver",
    "sqlite": "sqlite3",
    "tailwind": "tailwindcss tailwind-css",
    "typescript": "ts",
    "vscode": "vs-code visual-studio-code",
    "vue": "vuejs vue.js",
    "websocket": "websockets",
    "wifi": "wi-fi",
    "yaml": "yml",
}


class Aliases:
    """The built-in table and an operator's, which wins. A name that is mapped to itself stands alone."""

    def __init__(self, added: Mapping[str, str] | None = None) -> None:
        table = {other: name for name, others in _OTHER_NAMES.items() for other in others.split()}
        table |= {fold(other): fold(name) for other, name in (added or {}).items()}
        self.groups: dict[str, tuple[str, ...]] = {}
        for pair in table.items():
            group = tuple(sorted({one for name in pair for one in self.groups.get(name, [name])}))
            self.groups |= dict.fromkeys(group, group)
        self.digest = hashlib.sha256(repr(sorted(table.items())).encode()).hexdigest()[:32]

    def names(self, tag: str) -> tuple[str, ...]:
        """All the folded names of what `tag` names."""
        folded = fold(tag)
        return self.groups.get(folded) or (folded,)

    def key(self, tag: str) -> str:
        """Equal for tags that count as one."""
        return self.names(tag)[0]


BUILT_IN_ALIASES = Aliases()
