"""Handlers on psycopg's pool and redis-py. cases.toml has the verdict of each."""

import os
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from psycopg_pool import ConnectionPool
from redis import Redis
from support import charge

pool = ConnectionPool(os.environ["DATABASE_URL"], min_size=2, open=True)
cache = Redis.from_url(os.environ["REDIS_URL"])
seen = set()


def ship(db, order):
    db.execute("INSERT INTO shipments VALUES (%s)", [order])


def claim(db, order):
    return db.execute("INSERT INTO inbox VALUES (%s) ON CONFLICT DO NOTHING", [order]).rowcount


def is_shipped(db, order):
    return db.execute("SELECT 1 FROM shipments WHERE order_id = %s", [order]).fetchone()


def inbox(order):
    with pool.connection() as db:
        if claim(db, order):
            ship(db, order)


def in_memory(order):
    if order not in seen:
        seen.add(order)
        with pool.connection() as db:
            ship(db, order)


def memory_before_inbox(order):
    if order not in seen:
        seen.add(order)
        inbox(order)


def constant_key(order):
    charge(order, "order.paid")


def constant_claim(order):
    with pool.connection() as db:
        if claim(db, "order.paid"):
            ship(db, order)


def check_then_act(order):
    with pool.connection() as db:
        if not is_shipped(db, order):
            ship(db, order)


def unfenced_lock(order):
    if not cache.set(f"lock:{order}", 1, nx=True, ex=600):
        return 409
    check_then_act(order)
    cache.delete(f"lock:{order}")


def polled_lock(order):
    with cache.lock(f"lock:{order}", timeout=60, sleep=0.01):
        inbox(order)


def claim_first(order):
    with pool.connection() as db:
        is_mine = claim(db, order)
    if is_mine:
        with pool.connection() as db:
            ship(db, order)


def release_on_error(order, key=None):
    try:
        if cache.set(f"seen:{order}", 1, nx=True):
            charge(order, key)
    except Exception:
        cache.delete(f"seen:{order}")
        raise


def release_on_error_keyed(order):
    release_on_error(order, order)


def try_lock(order):
    with pool.connection() as db:
        lock = db.execute("SELECT pg_try_advisory_xact_lock(hashtext(%s))", [order])
        if lock.fetchone()[0] and claim(db, order):
            ship(db, order)


def one_lock_for_all(order):
    with pool.connection() as db:
        if db.execute("SELECT pg_try_advisory_xact_lock(1)").fetchone()[0] and claim(db, order):
            ship(db, order)


def answers_first(order):
    threading.Thread(target=lambda: (time.sleep(0.02), inbox(order))).start()


def retry_on_a_timer(order):
    try:
        charge(order, order)
    except OSError:
        threading.Timer(0.4, charge, [order, f"{order}-again"]).start()
        return 503


def email_in_transaction(order):
    with pool.connection() as db:
        if claim(db, order):
            charge(order)


def lease(order, fenced=True):
    holder = uuid.uuid4().hex
    with pool.connection() as db:
        taken = db.execute(
            "INSERT INTO jobs VALUES (%s, %s, now() + interval '2 minutes') ON CONFLICT (id)"
            " DO UPDATE SET holder = excluded.holder, until = excluded.until"
            " WHERE NOT jobs.done AND jobs.until < now()",
            [order, holder],
        ).rowcount
    with pool.connection() as db:
        if not taken:
            return 200 if is_shipped(db, order) else 409
        finish = "UPDATE jobs SET done = true WHERE id = %s AND holder = %s"
        if not db.execute(finish, [order, holder]).rowcount and fenced:
            return 409
        ship(db, order)


def unfenced_lease(order):
    return lease(order, fenced=False)


def renewed_lease(order):
    """Its lease is kept by the program's own clock, and renewed by a heartbeat."""
    now = time.time()
    held = cache.set(f"lease:{order}", now, nx=True, get=True)
    if held and float(held) > now - 1.5:
        return 409
    finished = threading.Event()

    def beat():
        while not finished.wait(0.05):
            cache.set(f"lease:{order}", time.time(), xx=True)

    threading.Thread(target=beat).start()
    try:
        if not cache.exists(f"credit:{order}"):
            cache.incr(f"credit:{order}")
    finally:
        finished.set()


def audited_inbox(order):
    with pool.connection() as db:
        if claim(db, order):
            db.execute("INSERT INTO audit VALUES (%s)", [order])
            ship(db, order)


def settings_then_check(order):
    """The charge is sound, so a trial that overlooks the transaction still has a step to pass."""
    charge(order, order)
    with pool.connection() as db:
        db.execute("SELECT value FROM settings WHERE name = 'carrier'")
        if not is_shipped(db, order):
            ship(db, order)


def script(source, *keys):
    """Passes the keys as plain arguments, as BullMQ does, so Redis is not told of them."""
    return cache.eval(source, 0, *keys)


def lua_short_marker(order):
    source = "if redis.call('SET', ARGV[1], 1, 'EX', 10, 'NX') then redis.call('INCR', ARGV[2]) end"
    script(source, f"seen:{order}", f"credit:{order}")


def lua_lock(order):
    if not script("return redis.call('SET', ARGV[1], 1, 'EX', 30, 'NX')", f"lock:{order}"):
        return 409
    try:
        charge(order, order)
    finally:
        script("redis.call('DEL', ARGV[1])", f"lock:{order}")


class Server(BaseHTTPRequestHandler):
    def do_POST(self):
        order = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.send_response(globals()[self.path[1:]](order) or 200)
        self.end_headers()


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Server).serve_forever()
