"""Procrastinate.

Faulty: nothing retries stalled jobs, so one whose worker crashed is "doing" for ever.
Sound: each worker retries them when it starts, and then every ten minutes.

A job is stalled when its worker's row is gone, or has had no heartbeat for 30 seconds.
"""

import asyncio
import os
import sys

from procrastinate import App, PsycopgConnector, SyncPsycopgConnector
from support import SOUND, mail, serve

role = sys.argv[1]
Connector = PsycopgConnector if role == "consume" else SyncPsycopgConnector
app = App(connector=Connector(conninfo=os.environ["DATABASE_URL"], min_size=1, max_size=4))


@app.task(name="receipt", retry=True)
def receipt(order):
    mail(order, key=order)


async def retry_stalled_jobs():
    for job in await app.job_manager.get_stalled_jobs():
        await app.job_manager.retry_job(job)


async def keep_retrying_stalled_jobs():
    while True:
        await asyncio.sleep(600)
        await retry_stalled_jobs()


async def consume():
    async with app.open_async(), asyncio.TaskGroup() as tasks:
        if SOUND:
            await retry_stalled_jobs()
            sweep = tasks.create_task(keep_retrying_stalled_jobs())
        await app.run_worker_async()
        if SOUND:
            sweep.cancel()


if role == "consume":
    asyncio.run(consume())
elif role == "migrate":
    with app.open():
        app.schema_manager.apply_schema()
else:
    with app.open():
        serve(sys.argv[2], lambda order: receipt.defer(order=order))
