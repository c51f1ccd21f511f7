"""The tools' arguments, as agents see them. The client checks their limits."""

from difflib import get_close_matches
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from cqnode.node.client import lesson
from cqnode.schema.fields import Model
from cqnode.schema.lessons import DEFAULT_RESULTS, MAX_RESULTS, Proposal

_FOLDED = BeforeValidator(lambda value: value.strip().lower() or None if isinstance(value, str) else value)


class Arguments(Model):
    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Some hosts send null for whatever the agent left out."""
        return {name: value for name, value in given.items() if value is not None}

    @model_validator(mode="before")
    @classmethod
    def _spelt_right(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Hosts add arguments of their own, which are ignored. Ignoring `teir` would send a local unit."""
        for name in given.keys() - cls.model_fields.keys():
            for meant in get_close_matches(name.lower(), cls.model_fields.keys() - given.keys(), 1, 0.75):
                raise ValueError(f"There is no argument {name}. Did you mean {meant}?")
        return given

    @classmethod
    def schema_for_agents(cls) -> dict[str, Any]:
        """Without titles and empty defaults, which would only spend the agent's context."""
        schema = cls.model_json_schema()
        properties = {
            name: {
                key: value
                for key, value in field.items()
                if key != "title" and value not in ("", [], {}, None)
            }
            for name, field in schema["properties"].items()
        }
        return {"type": "object", "properties": properties, "required": schema.get("required", [])}


class _Context(Arguments):
    languages: list[str] = Field([], description="Programming languages, such as python.")
    frameworks: list[str] = Field([], description="Frameworks, such as django.")
    pattern: str = Field("", description="A pattern, such as retry or migration.")


class QueryArguments(_Context):
    domains: list[str] = Field([], description="Two to four tags, such as postgresql. Required without text.")
    text: str = Field("", description="The error message as printed, or the task in a sentence. No secrets.")
    limit: float = Field(DEFAULT_RESULTS, allow_inf_nan=False, description=f"At most {MAX_RESULTS}.")


class LessonArguments(_Context):
    summary: str = Field(description="The surprising fact, in one sentence.")
    detail: str = Field(
        description="The symptom in its exact words, the cause, versions, and how you checked."
    )
    action: str = Field(description="What to do, as an imperative.")
    domains: list[str] = Field(description="The tags that someone with this problem would query.")
    extensions: dict[str, Any] = Field({}, description="Extra data, under keys of the form namespace:key.")
    tier: Annotated[Literal["local", "private", "public"] | SkipJsonSchema[None], _FOLDED] = Field(
        None,
        description="Only if the person chose: local stays on this machine; public asks to publish it.",
    )

    def proposal(self) -> Proposal:
        return lesson(**self.model_dump(exclude={"tier"}))


class UnitArguments(Arguments):
    unit_id: str = Field(description="The unit's id, which starts with ku_.")


class FlagArguments(UnitArguments):
    reason: Annotated[Literal["duplicate", "incorrect", "stale"], _FOLDED]
    detail: str = Field("", description="What you saw, and on which version. Only reviewers read it.")
    duplicate_of: str = Field("", description="The better unit's id. Required for a duplicate.")
