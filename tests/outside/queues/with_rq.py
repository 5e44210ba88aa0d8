"""RQ.

Faulty: the job has RQ's default of no retry, so one error or crash moves it to the failed jobs.
Sound: it has retries.

A crashed job waits in the started registry, which a worker sweeps when it starts. One that was
fetched but not started waits in the intermediate list, until a minute after a sweep first saw it.
"""

import os
import sys

import redis
from rq import Queue, Retry
from support import SOUND, mail, serve

connection = redis.from_url(os.environ["REDIS_URL"])
queue = Queue("receipts", connection=connection)


def receipt(order):
    mail(order, key=order)


def enqueue(order):
    queue.enqueue("with_rq.receipt", order, retry=Retry(max=100) if SOUND else None)


if __name__ == "__main__":
    serve(sys.argv[1], enqueue)
