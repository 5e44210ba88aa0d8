"""Faulty handlers after public bug reports, each with a sound twin. cases.toml has the sources."""

import os
import uuid

from support import charge, serve

if os.environ.get("STORE") == "redis":
    from redis import Redis

    cache = Redis.from_url(os.environ["REDIS_URL"])
else:
    import psycopg

recent = set()


def connect():
    return psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)


def is_recorded(db, order):
    return db.execute("SELECT 1 FROM inbox WHERE id = %s", [order]).fetchone()


def record(db, order):
    return db.execute("INSERT INTO inbox VALUES (%s) ON CONFLICT DO NOTHING", [order]).rowcount


def ship(db, order):
    db.execute("INSERT INTO shipments VALUES (%s)", [order])


def failure_recorded(order):
    """Asks for a retry, having recorded the event, so that the retry is taken for a repeat."""
    with connect() as db:
        if not is_recorded(db, order):
            try:
                charge(order, order)
            finally:
                record(db, order)


def failure_recorded_mended(order):
    with connect() as db:
        if not is_recorded(db, order):
            charge(order, order)
            record(db, order)


def pending_status(order):
    """Reads the purchase's status, fulfils it, and only then changes the status."""
    with connect() as db:
        (status,) = db.execute("SELECT status FROM purchases WHERE id = %s", [order]).fetchone()
        if status == "pending":
            ship(db, order)
            db.execute("UPDATE purchases SET status = 'complete' WHERE id = %s", [order])


def pending_status_mended(order):
    complete = "UPDATE purchases SET status = 'complete' WHERE id = %s AND status = 'pending'"
    with connect() as db, db.transaction():
        if db.execute(complete, [order]).rowcount:
            ship(db, order)


def run(db, order):
    start = "INSERT INTO runs VALUES (%s, true) ON CONFLICT DO NOTHING"
    if db.execute(start, [order]).rowcount:
        ship(db, order)
        db.execute("UPDATE runs SET active = false WHERE id = %s", [order])


def unique_while_active(order):
    """An index stops overlapping runs, and only this process remembers those that finished."""
    if order not in recent:
        with connect() as db:
            run(db, order)
        recent.add(order)


def unique_while_active_mended(order):
    if order not in recent:
        with connect() as db, db.transaction():
            if record(db, order):
                run(db, order)
        recent.add(order)


def token_in_key(order):
    """Each attempt has a new payment token, which is part of the idempotency key."""
    token = uuid.uuid4().hex
    charge(f"order={order}&token={token}", f"{order}-{token}")


def token_in_key_mended(order):
    """Keeps the first token too, since a provider refuses one key with other parameters."""
    token = uuid.uuid4().hex.encode()
    token = cache.set(f"token:{order}", token, nx=True, get=True) or token
    charge(f"order={order}&token={token.decode()}", order)


def charge_and_unlock(order):
    try:
        charge(order, order)
    finally:
        cache.delete(f"lock:{order}")


def expiry_set_apart(order):
    """The lock gets its expiry in a second command, which may never come."""
    if not cache.setnx(f"lock:{order}", 1):
        return 409
    cache.expire(f"lock:{order}", 60)
    charge_and_unlock(order)


def expiry_set_apart_mended(order):
    if not cache.set(f"lock:{order}", 1, nx=True, ex=60):
        return 409
    charge_and_unlock(order)


serve(globals())
