"""A Stripe webhook that ships an order and captures its payment: FastAPI, PostgreSQL and Redis."""

import hashlib
import hmac
import json
import os
from typing import Annotated
from urllib import request as http

from fastapi import Depends, FastAPI, HTTPException, Request
from psycopg_pool import ConnectionPool
from redis import Redis

app = FastAPI()
pool = ConnectionPool(os.environ["DATABASE_URL"], min_size=1, max_size=4, open=True)
cache = Redis.from_url(os.environ["REDIS_URL"])

with pool.connection() as setup:
    setup.execute("CREATE TABLE IF NOT EXISTS events (id text PRIMARY KEY)")
    setup.execute("CREATE TABLE IF NOT EXISTS shipments (order_id text NOT NULL)")


async def signed_event(request: Request) -> dict[str, str]:
    body = await request.body()
    parts = dict(part.split("=", 1) for part in request.headers["Stripe-Signature"].split(","))
    signed = parts["t"].encode() + b"." + body
    expected = hmac.new(os.environ["WEBHOOK_SECRET"].encode(), signed, hashlib.sha256)
    if not hmac.compare_digest(expected.hexdigest(), parts["v1"]):
        raise HTTPException(400, "bad signature")
    return dict(json.loads(body))


Event = Annotated[dict[str, str], Depends(signed_event)]


def capture(order: str) -> None:
    url, headers = os.environ["PAYMENTS_URL"] + "/v1/captures", {"Idempotency-Key": order}
    http.urlopen(http.Request(url, json.dumps({"order": order}).encode(), headers)).close()


@app.post("/faulty")
def faulty(event: Event) -> None:
    """The marker stops every race. But it says "done" when all it knows is "begun"."""
    if cache.set(f"seen:{event['id']}", 1, nx=True, ex=86_400):
        with pool.connection() as db:
            db.execute("INSERT INTO shipments VALUES (%s)", [event["order"]])
            capture(event["order"])


@app.post("/mended")
def mended(event: Event) -> None:
    """The event's row commits with the shipment. Redis only saves a trip to the database."""
    if cache.exists(f"seen:{event['id']}"):
        return
    with pool.connection() as db:
        claim = db.execute("INSERT INTO events VALUES (%s) ON CONFLICT DO NOTHING", [event["id"]])
        if claim.rowcount:
            db.execute("INSERT INTO shipments VALUES (%s)", [event["order"]])
            capture(event["order"])
    cache.set(f"seen:{event['id']}", 1, ex=86_400)
