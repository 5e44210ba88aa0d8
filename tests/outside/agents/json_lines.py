"""Teaches schemathesis to read the feed, so that it checks those replies too."""

import json

import schemathesis


@schemathesis.deserializer("application/x-ndjson")
def json_lines(_context, response):
    return [json.loads(line) for line in response.content.splitlines()]
