"""arq, with a command that enqueues.

Faulty: only the job's id stops a repeat, and with no result kept the id is forgotten at once.
Sound: the mail carries the order as its key.

A crashed job stays in the queue, and is taken again when its `in-progress` key expires.
"""

import asyncio
import os
import sys

from arq import Retry, create_pool
from arq.connections import RedisSettings
from support import SOUND, mail

REDIS = RedisSettings.from_dsn(os.environ["REDIS_URL"])


async def receipt(_context, order):
    try:
        await asyncio.to_thread(mail, order, order if SOUND else None)
    except Exception as error:
        raise Retry(defer=0.2) from error


class WorkerSettings:
    functions = (receipt,)
    redis_settings = REDIS
    max_jobs = 1
    max_tries = 100
    keep_result = 3600 if SOUND else 0


async def enqueue(order):
    pool = await create_pool(REDIS)
    job = await pool.enqueue_job("receipt", order, _job_id=order)
    # arq gives None for an id that it knows, but also when the connection drops under its WATCH.
    queued = job or await pool.exists(f"arq:job:{order}", f"arq:result:{order}")
    await pool.aclose()
    if not queued:
        sys.exit("the job was not queued")


if __name__ == "__main__":
    asyncio.run(enqueue(sys.argv[1]))
