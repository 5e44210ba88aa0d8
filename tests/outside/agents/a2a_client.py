"""Searches and publishes through the official A2A client. Usage: a2a_client.py URL

CAIRN_TOKEN opens a private commons.
"""

import asyncio
import json
import os
import sys

from a2a.client import AuthInterceptor, CredentialService, create_client
from a2a.helpers import get_data_parts, new_data_part, new_raw_part, new_text_part
from a2a.types import GetTaskRequest, Message, Role, SendMessageRequest, TaskState
from a2a.utils.errors import InvalidParamsError, TaskNotFoundError
from signing import envelope

LESSON = {"kind": "postmortem", "title": "Wombat paid twice", "body": "A retry — again."}


class Token(CredentialService):
    async def get_credentials(self, security_scheme_name, context):
        return os.environ["CAIRN_TOKEN"]


def connect(url):
    if "CAIRN_TOKEN" not in os.environ:
        return create_client(url)
    # This header fetches the card. The calls get theirs from the scheme that it declares.
    card = {"headers": {"Authorization": f"Bearer {os.environ['CAIRN_TOKEN']}"}}
    return create_client(url, interceptors=[AuthInterceptor(Token())], resolver_http_kwargs=card)


async def send(client, message_id, part):
    message = Message(message_id=message_id, role=Role.ROLE_USER, parts=[part])
    [reply] = [reply async for reply in client.send_message(SendMessageRequest(message=message))]
    return reply


async def failure(call):
    [error] = await asyncio.gather(call, return_exceptions=True)
    return error


async def main():
    async with await connect(sys.argv[1]) as client:
        await send(client, "one", new_data_part(envelope({"kind": "profile", "name": "Python"})))

        signed = envelope(LESSON)
        task = (await send(client, "two", new_data_part(signed))).task
        assert (task.id, task.status.state) == ("1", TaskState.TASK_STATE_COMPLETED), task
        receipt = json.loads(task.artifacts[0].parts[0].text)
        assert (receipt["index"], receipt["signature"]) == (1, signed["signature"])

        text = json.dumps(signed)
        for part in new_data_part(signed), new_text_part(text), new_raw_part(text.encode()):
            assert (await send(client, "two", part)).task == task
        assert await client.get_task(GetTaskRequest(id="1")) == task

        for part in new_text_part("wombat"), new_data_part({"query": "wombat", "limit": 5}):
            [found] = get_data_parts((await send(client, "three", part)).message.parts)
            assert [hit["name"] for hit in found["results"]] == [receipt["name"]], found

        reworded = new_data_part(envelope({**LESSON, "title": "Paid twice"}))
        error = await failure(send(client, "two", reworded))
        assert isinstance(error, InvalidParamsError) and "key-reused" in str(error), error
        error = await failure(client.get_task(GetTaskRequest(id="2")))
        assert isinstance(error, TaskNotFoundError), error


asyncio.run(main())
