"""examples/orders accepts exactly what its own OpenAPI document allows."""

import json
import random

import jsonschema
from harness import BUILD, HOST, run

ORDERS = BUILD / "examples/orders"
ODD = [
    None,
    True,
    "",
    "7",
    [],
    [1],
    {},
    -1,
    0,
    1.5,
    2.0,
    65535,
    65536,
    1e3,
    1e39,
    2**63 - 1,
    2**63,
    -(2**63) - 1,
]


def draw(rng: random.Random, schema: dict, document: dict):
    """Mostly what the schema allows."""
    if rng.random() < 0.08:
        return rng.choice(ODD)
    if reference := schema.get("$ref"):
        schema = document["components"]["schemas"][reference.rpartition("/")[2]]
    schema = rng.choice(schema.get("anyOf", [schema]))
    match schema["type"]:
        case "object":
            fields = [*schema["properties"].items(), ("unknown", {"type": "string"})]
            rng.shuffle(fields)
            return {name: draw(rng, each, document) for name, each in fields if rng.random() > 0.05}
        case "array":
            return [draw(rng, schema["items"], document) for _ in range(rng.randrange(3))]
        case "integer":
            return rng.randint(schema["minimum"], schema["maximum"])
        case "number":
            return rng.uniform(-1, 1) * 10 ** rng.randint(-50, 38)
        case "string":
            return "".join(rng.choices('a"\\\0\né🧶', k=rng.randrange(5)))
    return None


def test_the_server_accepts_what_the_schema_allows_and_refuses_the_rest(start):
    server = start(program=ORDERS)
    document = server.get("/openapi.json").json()
    assert document == json.loads(run("openapi", program=ORDERS).stdout)
    schema = document["paths"]["/orders"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    validator = jsonschema.Draft202012Validator(schema | {"components": document["components"]})
    statuses = set()
    with server.connect() as connection:
        for seed in range(1000):
            order = draw(random.Random(seed), schema, document)
            body = json.dumps(order, ensure_ascii=seed % 2 == 0).encode()
            head = f"POST /orders HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\n"
            connection.socket.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            answer = connection.answer()
            statuses.add(answer.status)
            assert answer.status == (201 if validator.is_valid(order) else 422), (order, answer.text)
            assert answer.status == 422 or validator.is_valid(answer.json())
    assert statuses == {201, 422}


def test_a_program_with_no_typed_routes_says_so():
    result = run("openapi")
    assert result.returncode == 1 and "http::Api" in result.stderr
