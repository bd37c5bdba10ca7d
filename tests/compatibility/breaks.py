"""The differences between two interfaces that would break a program written against the older.

Schemas are compared by structure: their names and descriptions are not part of the promise.
"""

import operator
import re
from dataclasses import dataclass, replace

# Clients parse these fields as closed sets, so a new value breaks them too.
CLOSED_SETS = ("verdict", "change", "state", "conclusion", "level")
_IS_NARROWER = {
    **dict.fromkeys(["minimum", "exclusiveMinimum", "minLength", "minItems"], operator.gt),
    **dict.fromkeys(["maximum", "exclusiveMaximum", "maxLength", "maxItems"], operator.lt),
    "minProperties": operator.gt,
    "maxProperties": operator.lt,
    "pattern": operator.ne,
    "multipleOf": operator.ne,
}
_PARTS = ("items", "additionalProperties", "propertyNames")


def in_openapi(old, new):
    old_schemas, new_schemas = old["components"]["schemas"], new["components"]["schemas"]
    requests = _Comparer(old_schemas, new_schemas, _closed_sets(old_schemas))
    replies = replace(requests, is_request=False)
    routes = {_unnamed(route): (route, operation) for route, operation in _operations(new)}
    for route, before in _operations(old):
        if _unnamed(route) not in routes:
            yield f"{route}: is gone"
            continue
        new_route, after = routes[_unnamed(route)]
        if after.get("security") and after["security"] != before.get("security"):
            yield f"{route}: needs other credentials"
        yield from requests.compare(_inputs(route, before), _inputs(new_route, after), route)
        yield from replies.compare(_outputs(before), _outputs(after), route)


def in_inputs(old, new):
    """Each maps a name, such as a command's, to the schema of what it accepts."""
    for name, schema in old.items():
        if name in new:
            comparer = _Comparer(schema.get("$defs", {}), new[name].get("$defs", {}))
            yield from comparer.compare(schema, new[name], name)
        else:
            yield f"{name}: is gone"


def _operations(document):
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            yield f"{method.upper()} {path}", operation


def _unnamed(route):
    return re.sub(r"{\w+}", "{}", route)


def _inputs(route, operation):
    """Its parameters and its body, as the fields of one object."""
    fields, required = {}, []
    for parameter in operation.get("parameters", []):
        place, name = parameter["in"], parameter["name"]
        if place == "path":  # A client knows it only by its position.
            name = re.findall(r"{(\w+)}", route).index(name) + 1
        fields[f"{place} {name}"] = parameter["schema"]
        required += [f"{place} {name}"] if parameter.get("required") else []
    body = operation.get("requestBody", {})
    if body:
        formats = {media: content["schema"] for media, content in body["content"].items()}
        fields["body"] = {"type": "object", "properties": formats}
        required += ["body"] if body.get("required") else []
    return {"type": "object", "properties": fields, "required": required}


def _outputs(operation):
    fields = {}
    for status, response in operation["responses"].items():
        fields[status] = {}
        for media, content in response.get("content", {}).items():
            fields[f"{status} {media}"] = content["schema"]
    return {"type": "object", "properties": fields}


def _closed_sets(schemas):
    return frozenset(
        frozenset(choice["enum"])
        for schema in schemas.values()
        for name, field in schema.get("properties", {}).items()
        if name in CLOSED_SETS
        for choice in _choices(field, schemas)
        if "enum" in choice
    )


def _choices(schema, schemas):
    """The members of a union, with references followed. Any other schema is its one member."""
    if "$ref" in schema:
        return _choices(schemas[schema["$ref"].rpartition("/")[2]], schemas)
    if members := schema.get("anyOf") or schema.get("oneOf"):
        return [choice for member in members for choice in _choices(member, schemas)]
    return [schema | {"enum": [schema["const"]]} if "const" in schema else schema]


@dataclass(frozen=True)
class _Comparer:
    """A request may come to accept more, and a reply may come to promise more."""

    old_schemas: dict
    new_schemas: dict
    closed_sets: frozenset = frozenset()
    is_request: bool = True

    def compare(self, old, new, where):
        befores, afters = _choices(old, self.old_schemas), _choices(new, self.new_schemas)
        old_types = {before.get("type") for before in befores}
        if not self.is_request and None not in old_types:
            for kind in sorted({after.get("type", "anything") for after in afters} - old_types):
                yield f"{where}: may now be {kind}"
        for before in befores:
            tries = [
                list(self._choice(before, after, where))
                for after in afters
                if self._may_stand_for(before.get("type"), after.get("type"))
            ]
            if tries:
                yield from min(tries, key=len)
            elif self.is_request or before.get("type") != "null":
                yield f"{where}: is no longer {before.get('type', 'anything')}"

    def _may_stand_for(self, old, new):
        if self.is_request:
            return new in (old, None) or (old, new) == ("integer", "number")
        return old in (new, None)

    def _choice(self, old, new, where):
        yield from self._values(old, new, where)
        yield from self._fields(old, new, where)
        yield from self._parts(old, new, where)
        promised = new if self.is_request else old
        if "format" in promised and old.get("format") != new.get("format"):
            yield f"{where}: the format was {old.get('format')}, is {new.get('format')}"
        if self.is_request:
            for limit, is_narrower in _IS_NARROWER.items():
                if limit in new and (limit not in old or is_narrower(new[limit], old[limit])):
                    yield f"{where}: {limit} was {old.get(limit)}, is {new[limit]}"
            if _refuses_unknown_fields(new) and not _refuses_unknown_fields(old):
                yield f"{where}: now refuses unknown fields"

    def _values(self, old, new, where):
        before, after = set(old.get("enum", [])), set(new.get("enum", []))
        is_closed = before in self.closed_sets
        if before and after:
            yield from (f"{where}: {value!r} is gone" for value in sorted(before - after))
            if is_closed:
                yield from (f"{where}: {value!r} is new" for value in sorted(after - before))
        elif after and self.is_request:
            yield f"{where}: now takes only {sorted(after)}"
        elif before and (is_closed or not self.is_request):
            yield f"{where}: is no longer one of {sorted(before)}"

    def _fields(self, old, new, where):
        fields = new.get("properties", {})
        before, after = set(old.get("required", [])), set(new.get("required", []))
        for name, field in old.get("properties", {}).items():
            if name not in fields:
                yield f"{where} {name}: is gone"
                continue
            yield from self.compare(field, fields[name], f"{where} {name}")
            was, now = field.get("default"), fields[name].get("default")
            if self.is_request and name not in before and not _same_default(was, now):
                yield f"{where} {name}: the default was {was!r}, is {now!r}"
        if self.is_request:
            yield from (f"{where} {name}: is now required" for name in sorted(after - before))
        else:
            optional = sorted((before - after) & fields.keys())
            yield from (f"{where} {name}: may now be missing" for name in optional)

    def _parts(self, old, new, where):
        """The schemas of a list's items, and of a mapping's keys and values."""
        before, after = _parts_of(old), _parts_of(new)
        for part in after if self.is_request else before:
            yield from self.compare(before.get(part, {}), after.get(part, {}), f"{where} {part}")


def _parts_of(schema):
    parts = {part: schema[part] for part in _PARTS if isinstance(schema.get(part), dict)}
    for values in schema.get("patternProperties", {}).values():
        parts["additionalProperties"] = values
    return parts | {f"item {n}": item for n, item in enumerate(schema.get("prefixItems", []))}


def _refuses_unknown_fields(schema):
    return schema.get("additionalProperties") is False


def _same_default(old, new):
    """One that is itself a record gains the fields that the record gains."""
    if isinstance(old, dict) and isinstance(new, dict) and old:
        return all(_same_default(value, new.get(name)) for name, value in old.items())
    return old == new
