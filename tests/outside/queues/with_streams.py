"""A consumer group on a Redis stream.

Faulty: an entry is acknowledged as soon as it is read.
Sound: it is acknowledged after the mail.

A crashed or failed entry stays pending, and any consumer claims it once it has been idle a minute.
"""

import os
import sys
import time
import traceback
from uuid import uuid4

import redis
from support import SOUND, mail, serve

STREAM, GROUP = "receipts", "mailers"
cache = redis.from_url(os.environ["REDIS_URL"], decode_responses=True, protocol=2)


def fetch(consumer):
    _, abandoned, _ = cache.xautoclaim(STREAM, GROUP, consumer, min_idle_time=60_000, count=1)
    if abandoned:
        return abandoned
    streams = cache.xreadgroup(GROUP, consumer, {STREAM: ">"}, count=1, block=2000)
    return streams[0][1] if streams else []


def handle(entry, order):
    if not SOUND:
        cache.xack(STREAM, GROUP, entry)
    mail(order, key=order)
    if SOUND:
        cache.xack(STREAM, GROUP, entry)


def consume():
    consumer = uuid4().hex
    while True:
        try:
            for entry, fields in fetch(consumer):
                handle(entry, fields["order"])
        except Exception:
            traceback.print_exc()
            time.sleep(0.2)


if sys.argv[1] == "consume":
    consume()
elif sys.argv[1] == "migrate":
    cache.xgroup_create(STREAM, GROUP, mkstream=True)
else:
    serve(sys.argv[2], lambda order: cache.xadd(STREAM, {"order": order}))
