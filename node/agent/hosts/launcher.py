"""How a host starts cqnode."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from cqnode.schema.errors import Invalid


@dataclass(frozen=True)
class Launcher:
    binary: str
    home: Path | None = None

    @classmethod
    def find(cls, home: Path | None) -> Launcher:
        """Symlinks are not resolved: a package manager's link outlives the version behind it."""
        binary = os.environ.get("CQ_INSTALL_BINARY")
        if binary and not Path(binary).is_absolute():
            raise Invalid(f"CQ_INSTALL_BINARY must be an absolute path, not {binary}.")
        binary = binary or shutil.which(sys.argv[0])
        if not binary:
            raise Invalid("Cannot tell where the cqnode command is. Set CQ_INSTALL_BINARY to its path.")
        return cls(str(Path(binary).absolute()), home and home.expanduser().absolute())

    @property
    def options(self) -> list[str]:
        return ["--home", str(self.home)] if self.home else []

    def is_ours(self, program: str) -> bool:
        """Whether the program is cqnode, here or where it used to be."""
        return program == self.binary or PureWindowsPath(program).stem == "cqnode"  # Splits on / and \.

    def serve(self, earlier_arguments: Sequence[str] = ()) -> list[str]:
        """The MCP server's command. Options that a person added, such as a stricter policy, are kept."""
        kept = []
        arguments = iter(earlier_arguments)
        for argument in arguments:
            if argument == "--home":
                next(arguments, None)
            elif not argument.startswith("--home="):
                kept.append(argument)
        return [self.binary, *(kept or ["mcp"]), *self.options]


def powershell_join(words: Sequence[str]) -> str:
    quoted = [
        word
        if re.fullmatch(r"[\w:\\./-]+", word)
        else "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
        for word in words
    ]
    # Without the call operator, PowerShell takes a quoted program for a string.
    return " ".join(quoted if quoted[0] == words[0] else ["&", *quoted])
