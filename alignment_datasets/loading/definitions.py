"""Each API's tool definitions as functions with JSON Schema `parameters`."""

from typing import Any

from alignment_datasets.loading import names
from alignment_datasets.loading.values import Values

_USUAL_KEYS = {"name", "description", "parameters"}
_SCHEMA_KEYS = ("input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
_PYTHON_TYPES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "dict": "object",
    **dict.fromkeys(("list", "tuple", "set"), "array"),
    **{name: name for name in ("string", "integer", "number", "boolean", "object", "array")},
}


def functions_in(row: Values, tool: dict[str, Any], field: str) -> list[Any]:
    """The functions that one entry of `tools` defines. A provider's own tool, such as search, has none."""
    if tool.keys() <= _USUAL_KEYS:
        return [tool]
    if key := names.key_in(tool, ("functionDeclarations", "function_declarations", "toolSpec")):
        row.keep_unread(tool, field, (key,))
        listed = tool[key] if type(tool[key]) is list else [tool[key]]
        return [_function(row, _from_openapi(each), f"{field}.{key}") for each in listed]
    is_built_in = tool.get("type") not in (None, "function") or names.key_in(tool, names.BUILT_IN_TOOLS)
    if is_built_in and tool.get("name") is None:
        row.unknown[field] = tool
        return []
    return [_function(row, tool, field)]


def _function(row: Values, tool: Any, field: str) -> Any:
    if type(tool) is not dict:
        return tool
    schema_key = "" if tool.get("parameters") is not None else names.key_in(tool, _SCHEMA_KEYS)
    if not schema_key or not row.reads_anew():
        return {key: item for key, item in tool.items() if (key, item) != ("type", "function")}
    row.keep_unread(tool, field, ("type", "name", "description", schema_key))
    schema = tool[schema_key]
    if type(schema) is dict and tuple(schema) == ("json",):
        schema = schema["json"]
    return {key: tool[key] for key in ("name", "description") if tool.get(key) is not None} | {
        "parameters": schema
    }


def _from_openapi(function: Any) -> Any:
    if type(function) is not dict:
        return function
    given = {key: item for key, item in function.items() if item is not None}
    ordered = {key: given[key] for key in ("name", "description") if key in given} | given
    return ordered | ({"parameters": _json_schema(given["parameters"])} if "parameters" in given else {})


def _json_schema(schema: Any) -> Any:
    """Gemini writes `OBJECT` for `object`, and its SDK `any_of` for `anyOf`."""
    if type(schema) is list:
        return list(map(_json_schema, schema))
    if type(schema) is not dict:
        return schema
    converted = {}
    for key, value in schema.items():
        first, *words = key.split("_")
        key = first + "".join(map(str.title, words))
        if key == "type" and type(value) is str:
            value = value.lower()
        elif key == "properties" and type(value) is dict:
            value = {name: _json_schema(each) for name, each in value.items()}
        elif key in ("items", "anyOf"):
            value = _json_schema(value)
        if value is not None:
            converted[key] = value
    return converted


def with_parameter_schema(function: Any) -> Any:
    """xLAM lists parameters by name with Python's types, as in `{"city": {"type": "str, optional"}}`."""
    listed = function.get("parameters") if type(function) is dict else None
    if type(listed) is not dict or not all(type(each) is dict for each in listed.values()):
        return function
    if tuple(listed) == ("properties",):
        return function
    properties, required = {}, []
    for name, parameter in listed.items():
        written = str(parameter.get("type", "")).lower()
        kind = _PYTHON_TYPES.get(written.removeprefix("optional[").split("[")[0].split(",")[0].strip("] "))
        rest = {key: item for key, item in parameter.items() if key != "type"}
        properties[name] = {"type": kind, **rest} if kind else parameter
        if "optional" not in written and "default" not in parameter:
            required.append(name)
    return function | {"parameters": {"type": "object", "properties": properties, "required": required}}
