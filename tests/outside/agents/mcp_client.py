"""Uses every tool through the official MCP client, which checks each result against its schema.

Usage: mcp_client.py REVISION URL
       mcp_client.py REVISION COMMAND ARGUMENT...

Version 2 of the package speaks 2026-07-28, and version 1 the revision before it. CAIRN_TOKEN opens
a private commons.
"""

import asyncio
import os
import sys
from contextlib import asynccontextmanager

import mcp
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client
from signing import canonical, envelope

REVISION, *TARGET = sys.argv[1:]
OVER_HTTP = TARGET[0].startswith("http")

SCHEMA = {
    "kind": "dedup-schema",
    "title": "Wombat inbox, née “outbox”",
    "key": "event id",
    "gate": "unique-constraint",
    "sql_dialect": "portable",
    "sql_setup": "CREATE TABLE seen (k TEXT PRIMARY KEY);",
    "sql_handler": "BEGIN; gate INSERT INTO seen VALUES (:key); effect; COMMIT;",
}


def transport():
    if not OVER_HTTP:
        command, *args = TARGET
        server = mcp.StdioServerParameters(command=command, args=args, env=dict(os.environ))
        return mcp.stdio_client(server)
    token = os.environ.get("CAIRN_TOKEN")
    http = create_mcp_http_client({"Authorization": f"Bearer {token}"}) if token else None
    return streamable_http_client(TARGET[0], http_client=http)


@asynccontextmanager
async def connect():
    if hasattr(mcp, "Client"):
        async with mcp.Client(transport()) as client:
            yield client, client.protocol_version
        return
    async with transport() as (read, write, *_), mcp.ClientSession(read, write) as session:
        yield session, (await session.initialize()).protocolVersion


async def attempt(client, tool, arguments):
    return (await client.call_tool(tool, arguments)).model_dump(by_alias=True)


async def call(client, tool, arguments):
    result = await attempt(client, tool, arguments)
    assert not result["isError"], result
    return result["structuredContent"]


def publication(draft, key):
    return {**(envelope(draft) if OVER_HTTP else {"record": draft}), "idempotency_key": key}


async def main():
    async with connect() as (client, revision):
        assert revision == REVISION, revision
        tools = {tool.name for tool in (await client.list_tools()).tools}
        assert tools == {"search", "get", "review", "publish", "preview" if OVER_HTTP else "trial"}
        assert (await call(client, "search", {"query": "wombat"}))["results"] == []

        await call(client, "publish", publication({"kind": "profile", "name": "Python"}, "one"))
        first = await call(client, "publish", publication(SCHEMA, "two"))
        again = await call(client, "publish", publication(SCHEMA, "two"))
        assert (first["replayed"], again["replayed"]) == (False, True)
        assert again["receipt"] == first["receipt"]
        # `cairn mcp` would itself stop a near repeat, before the commons saw its key.
        distinct = {} if OVER_HTTP else {"distinct": True}
        other = publication({**SCHEMA, "title": "W"}, "two")
        reworded = await attempt(client, "publish", {**other, **distinct})
        assert reworded["isError"] and "key-reused" in reworded["content"][0]["text"], reworded

        name = first["receipt"]["name"]
        found = await call(client, "search", {"query": "wombat"})
        assert [(hit["name"], hit["title"]) for hit in found["results"]] == [
            (name, SCHEMA["title"])
        ]
        read = await call(client, "get", {"name": name})
        assert SCHEMA["title"] in read["text"]
        assert read["verified"] is not OVER_HTTP
        review = await call(client, "review", {"record": {**SCHEMA, "gate": "check-then-act"}})
        assert review["outcome"] == "fail"
        if OVER_HTTP:
            preview = await call(client, "preview", {"record": SCHEMA})
            assert (preview["canonical"], preview["published"]) == (canonical(SCHEMA), True)
        else:
            assert (await call(client, "trial", {"name": name}))["verdict"] == "once"


asyncio.run(main())
