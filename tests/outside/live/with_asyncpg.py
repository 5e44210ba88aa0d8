"""Handlers on asyncpg's pool, beside a poller that relays an outbox."""

import asyncio
import os
import sys
from urllib.request import Request, urlopen

import asyncpg
import uvicorn


async def outbox(db, order):
    async with db.transaction():
        if await db.fetchval(
            "INSERT INTO inbox VALUES ($1) ON CONFLICT DO NOTHING RETURNING 1", order
        ):
            await db.execute("INSERT INTO shipments VALUES ($1)", order)
            await db.execute("INSERT INTO unsent VALUES ($1)", order)


async def serializable(db, order):
    async with db.transaction(isolation="serializable"):
        if not await db.fetchval("SELECT count(*) FROM shipments WHERE order_id = $1", order):
            await db.execute("INSERT INTO shipments VALUES ($1)", order)


async def claim_for_ever(db, order):
    if not await db.fetchval(
        "INSERT INTO jobs VALUES ($1) ON CONFLICT DO NOTHING RETURNING 1", order
    ):
        return 200 if await db.fetchval("SELECT done FROM jobs WHERE id = $1", order) else 409
    async with db.transaction():
        await db.execute("INSERT INTO shipments VALUES ($1)", order)
        await db.execute("UPDATE jobs SET done = true WHERE id = $1", order)


async def relay(pool):
    while True:
        try:
            async with pool.acquire() as db, db.transaction():
                order = await db.fetchval("SELECT id FROM unsent FOR UPDATE SKIP LOCKED LIMIT 1")
                if order:
                    url, key = os.environ["PAYMENTS_URL"] + "/charges", {"Idempotency-Key": order}
                    await asyncio.to_thread(urlopen, Request(url, order.encode(), key))
                    await db.execute("DELETE FROM unsent WHERE id = $1", order)
        except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            print("relay:", error)
        await asyncio.sleep(0.05)


async def main():
    pool = await asyncpg.create_pool(os.environ["DATABASE_URL"], min_size=2)

    async def app(scope, receive, send):
        order = (await receive())["body"].decode()
        async with pool.acquire() as db:
            status = await globals()[scope["path"][1:]](db, order)
        await send({"type": "http.response.start", "status": status or 200})
        await send({"type": "http.response.body"})

    server = uvicorn.Server(uvicorn.Config(app, port=int(sys.argv[1]), lifespan="off"))
    await asyncio.gather(server.serve(), relay(pool))


asyncio.run(main())
