"""Dramatiq on Redis, with the order in PostgreSQL.

Faulty: the job is queued inside the order's transaction. A quick worker finds no order, and stops.
Sound: it is queued after the commit, for a repeated request too.

A crashed job waits in its worker's set of unacknowledged ids. A sweep requeues that set once the
worker's heartbeat is a minute old. So if a fetch loses its reply, the job waits until its worker
ends.
"""

import os
import sys

import dramatiq
import psycopg
from dramatiq.brokers.redis import RedisBroker
from support import SOUND, mail, serve

# A shortened sweep: by default one call in a thousand sweeps, and a worker's start does not.
dramatiq.set_broker(RedisBroker(url=os.environ["REDIS_URL"], maintenance_chance=1_000_000))


@dramatiq.actor(max_retries=100, min_backoff=200, max_backoff=200)
def receipt(order):
    with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as db:
        found = db.execute("SELECT 1 FROM orders WHERE id = %s", [order]).fetchone()
    if found:
        mail(order, key=order)


def enqueue(order):
    with psycopg.connect(os.environ["DATABASE_URL"]) as db:
        added = db.execute("INSERT INTO orders VALUES (%s) ON CONFLICT DO NOTHING", [order])
        if added.rowcount and not SOUND:
            receipt.send(order)
    if SOUND:
        receipt.send(order)


if __name__ == "__main__":
    serve(sys.argv[1], enqueue)
