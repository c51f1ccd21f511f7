"""One row of any source, from its JSON text to the entry that it stands for."""

from typing import NamedTuple

from pydantic import ValidationError
from pydantic_core import from_json

from cqnode.node.transfer.entries import Entry
from cqnode.node.transfer.forms import Document, modernised
from cqnode.schema.errors import Invalid, explain

UNPARSED = "_text"  # Under this key, a rejects file keeps a row that was not a JSON object.
USER, API_KEY = "cq_user", "cq_api_key"  # Under these, it keeps a row of a cq server's accounts.


class Row(NamedTuple):
    place: str
    document: Document
    fault: str = ""  # Why it could not be read.

    def entry(self) -> Entry | Invalid:
        if self.fault:
            return Invalid(self.fault)
        if USER in self.document or API_KEY in self.document:
            return Invalid("it is a user or an API key. If you trust the file, import it with --accounts")
        if "payloadType" in self.document or "cqnode_bundle" in self.document:
            return Invalid("it is part of a bundle that was changed. Import the file as `export` wrote it")
        try:
            return Entry.model_validate(self.document)
        except ValidationError as error:
            return Invalid(explain(error))
        except Invalid as error:
            return error


def parse_row(place: str, text: str, columns: Document | None = None) -> Row:
    """`columns` are what a database holds beside the text. They overrule it."""
    columns = columns or {}
    try:
        document = from_json(text.encode())
    except UnicodeError:
        fault = "it is not UTF-8 text. Save the file as UTF-8"
    except ValueError as error:
        fault = f"it is not valid JSON: {str(error).replace(' line 1 column', ' column')}"
    else:
        if not isinstance(document, dict):
            fault = "it is not a JSON object"
        elif isinstance(document.get(UNPARSED), str):
            return parse_row(place, document.pop(UNPARSED), document | columns)
        else:
            return Row(place, modernised(document | columns))
    return Row(place, columns | {UNPARSED: text}, fault)
