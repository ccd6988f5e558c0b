"""The routes of an OpenAPI document, as entries of a surface. Schemas' names play no part."""


def routes(document):
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            yield from _route(document, f"{method.upper()} {path}", operation)


def _route(document, route, operation):
    yield route, {}
    for parameter in operation.get("parameters", ()):
        name = f"{route} > {parameter['in']} {parameter['name']}"
        yield from _value(document, name, parameter["schema"], parameter.get("required"), True)
    body = operation.get("requestBody", {})
    for media_type, content in body.get("content", {}).items():
        name = f"{route} > body {media_type}"
        yield from _value(document, name, content["schema"], body.get("required"), True)
    for status, reply in operation["responses"].items():
        schema = reply.get("content", {}).get("application/json", {}).get("schema", {})
        yield from _value(document, f"{route} > reply {status}", schema, False, False)


def _value(document, name, schema, required, is_input):
    """A value, then its fields or elements. The alternatives of a union are merged."""
    forms = list(_alternatives(document, schema))
    yield name, _input(schema, forms, required) if is_input else _output(forms, required)
    objects = [form for form in forms if "properties" in form]
    for field in sorted({field for form in objects for field in form["properties"]}):
        own = [form["properties"][field] for form in objects if field in form["properties"]]
        always = all(field in form.get("required", ()) for form in objects)
        yield from _value(document, f"{name} > {field}", _union(own), always, is_input)
    if elements := [form["items"] for form in forms if form.get("items")]:
        yield from _value(document, f"{name} > []", _union(elements), False, is_input)


def _union(schemas):
    return schemas[0] if len(schemas) == 1 else {"anyOf": schemas}


def _alternatives(document, schema):
    if "$ref" in schema:
        target = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        yield from _alternatives(document, target)
    elif union := schema.get("anyOf") or schema.get("oneOf"):
        for member in union:
            yield from _alternatives(document, member)
    else:
        yield schema


def _input(schema, forms, required):
    facts = {"takes": sorted({kind for form in forms for kind in _taken(form)})}
    if schema.get("default") is not None:
        facts["default"] = schema["default"]
    return facts | ({"required": True} if required else {})


def _taken(form):
    """A type, or each of its choices as `string:exact`."""
    kind = form.get("type", "any")
    choices = [form["const"]] if "const" in form else form.get("enum")
    return [f"{kind}:{choice}" for choice in choices] if choices else [kind]


def _output(forms, required):
    facts = {"gives": sorted({form.get("type", "any") for form in forms})}
    return facts | ({"always": True} if required else {})
