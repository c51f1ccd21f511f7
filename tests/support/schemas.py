"""cq's JSON schemas, as the referee of our replies."""

import cq_schema
from jsonschema import Draft202012Validator
from referencing import Registry, Resource

_SCHEMAS = {
    name: cq_schema.load_schema(name)
    for name in ("knowledge_unit", "stats", "review", "health", "node_discovery")
}
_REGISTRY = Registry().with_resources((one["$id"], Resource.from_contents(one)) for one in _SCHEMAS.values())


def conforms(value, name, definition=None):
    reference = _SCHEMAS[name]["$id"] + (f"#/$defs/{definition}" if definition else "")
    checker = Draft202012Validator.FORMAT_CHECKER
    Draft202012Validator({"$ref": reference}, registry=_REGISTRY, format_checker=checker).validate(value)
    return value
