"""A file that is wholly ours until the person edits it. A manifest of hashes, in cq's format, tells."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from cqnode.node.agent.hosts.draft import Change, Draft, Mark
from cqnode.node.agent.hosts.steps import Setup
from cqnode.schema.errors import Invalid

MANIFEST = ".cq-install-manifest.json"


class _Listed(BaseModel):
    path: str
    sha256: str


class _Manifest(BaseModel):
    files: list[_Listed] | None


@dataclass(frozen=True)
class OwnedFile:
    folder: Path
    name: str
    content: str
    shared: bool = False  # Other hosts read it too, so uninstalling keeps it.

    @property
    def path(self) -> Path:
        return self.folder / self.name

    def install(self, setup: Setup) -> Change:
        if self._is_foreign(setup.draft):
            return Change(
                Mark.SKIPPED, self.path, "edited, or not written by cqnode; delete it to get a new one"
            )
        change = setup.draft.write(self.path, self.content)
        self._save_hashes(setup.draft, self._hashes(setup.draft) | {self.name: _hash(self.content)})
        return change

    def uninstall(self, setup: Setup) -> Change | None:
        if self.shared:
            return None
        text = setup.draft.read(self.path)
        # Upstream's files have the same names and manifest, but never mention cqnode.
        if self._is_foreign(setup.draft) or (text and "cqnode" not in text):
            return Change(Mark.SKIPPED, self.path, "edited, or not written by cqnode")
        hashes = self._hashes(setup.draft)
        if hashes.pop(self.name, None):
            self._save_hashes(setup.draft, hashes)
        return setup.draft.delete(self.path)

    def _is_foreign(self, draft: Draft) -> bool:
        text = draft.read(self.path)
        return text not in ("", self.content) and _hash(text) != self._hashes(draft).get(self.name)

    def _hashes(self, draft: Draft) -> dict[str, str]:
        path = self.folder / MANIFEST
        try:
            manifest = _Manifest.model_validate_json(draft.read(path) or '{"files": []}')
        except ValidationError as error:
            raise Invalid(f"{path} is damaged. Delete it, then run this again.") from error
        return {listed.path.replace("\\", "/"): listed.sha256 for listed in manifest.files or []}

    def _save_hashes(self, draft: Draft, hashes: dict[str, str]) -> None:
        if hashes:
            manifest = _Manifest(files=[_Listed(path=path, sha256=digest) for path, digest in hashes.items()])
            draft.write(self.folder / MANIFEST, manifest.model_dump_json(indent=2) + "\n")
        else:
            draft.delete(self.folder / MANIFEST)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
