"""Celery on Redis, with late acknowledgement.

Faulty: the task looks for a marker, mails, and then sets the marker.
Sound: the mail carries the order as its key.

A crashed job waits in `unacked_index`. A worker that starts restores those over an hour old.
"""

import os
import sys

import redis
from celery import Celery
from support import SOUND, mail, serve

app = Celery("shop", broker=os.environ["REDIS_URL"])
app.conf.update(task_acks_late=True, worker_prefetch_multiplier=1)
cache = redis.from_url(os.environ["REDIS_URL"])


@app.task(name="receipt", autoretry_for=(Exception,), max_retries=None, default_retry_delay=0.2)
def receipt(order):
    if SOUND:
        mail(order, key=order)
    elif not cache.exists(f"mailed:{order}"):
        mail(order)
        cache.set(f"mailed:{order}", 1)


if __name__ == "__main__":
    serve(sys.argv[1], receipt.delay)
