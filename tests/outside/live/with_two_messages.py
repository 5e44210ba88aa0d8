"""Handlers whose faults take two messages to show. cases.toml has the verdict of each.

A body is the order, or else a word and the order, as in `refund ORDER`.
"""

import os

from psycopg_pool import ConnectionPool
from support import charge, serve

pool = ConnectionPool(os.environ["DATABASE_URL"], min_size=1, open=True)


def claim(db, event):
    return db.execute("INSERT INTO inbox VALUES (%s) ON CONFLICT DO NOTHING", [event]).rowcount


def ship(order, claimed_as):
    with pool.connection() as db:
        is_shipped = db.execute("SELECT 1 FROM shipments WHERE order_id = %s", [order]).fetchone()
        if not is_shipped and claim(db, claimed_as):
            db.execute("INSERT INTO shipments VALUES (%s)", [order])


def claims_each_way(body):
    """The webhook and the buyer's return each stop their own repeats, and look for a shipment."""
    ship(body.split()[-1], claimed_as=body)


def claims_the_order(body):
    ship(body.split()[-1], claimed_as=body.split()[-1])


def set_status(body, has_inbox):
    status = "refunded" if body.startswith("refund") else "paid"
    with pool.connection() as db:
        if not has_inbox or claim(db, body):
            db.execute("UPDATE purchases SET status = %s WHERE id = %s", [status, body.split()[-1]])


def grants_again(body):
    """The status is safe from a late repeat, but the row that the refund deleted is not."""
    set_status(body, has_inbox=True)
    with pool.connection() as db:
        if body.startswith("refund"):
            db.execute("DELETE FROM revenue WHERE id = %s", [body.split()[-1]])
        else:
            db.execute("INSERT INTO revenue VALUES (%s) ON CONFLICT DO NOTHING", [body])


def books_a_renewal(order):
    """The loser of a race books its payment too, on another order."""
    with pool.connection() as db:
        if not db.execute("SELECT 1 FROM inbox WHERE id = %s", [order]).fetchone():
            booked_on = order if claim(db, order) else "renewal"
            note = f"{order}:{os.environ['API_TOKEN']}"
            db.execute("INSERT INTO bookings VALUES (%s, %s)", [booked_on, note])


def logs_and_charges(order):
    with pool.connection() as db:
        db.execute("INSERT INTO audit VALUES (%s)", [order])
        if claim(db, f"event:{order}"):
            db.execute("INSERT INTO shipments VALUES (%s)", [order])
            db.execute("UPDATE settings SET value = 'post' WHERE name = 'carrier'")
            charge(order, order)


serve(
    {
        "claims_each_way": claims_each_way,
        "claims_the_order": claims_the_order,
        "overwrites_status": lambda body: set_status(body, has_inbox=False),
        "status_behind_inbox": lambda body: set_status(body, has_inbox=True),
        "grants_again": grants_again,
        "books_a_renewal": books_a_renewal,
        "logs_and_charges": logs_and_charges,
    }
)
