"""Handlers whose process also calls PostgreSQL outside a delivery. BACKGROUND names the work."""

import os
import threading
import time

import psycopg
from support import charge, serve


def connect():
    return psycopg.connect(os.environ["DATABASE_URL"])


def carrier(db):
    return db.execute("SELECT value FROM settings WHERE name = %s", ["carrier"]).fetchone()


def read_settings():
    with connect() as db:
        carrier(db)


def opens_like_start_up(order):
    """The charge is sound, so a trial that overlooks the transaction still has a step to pass."""
    charge(order, order)
    with connect() as db:
        carrier(db)
        if not db.execute("SELECT 1 FROM shipments WHERE order_id = %s", [order]).fetchone():
            db.execute("INSERT INTO shipments VALUES (%s)", [order])


def marks_sent_then_sends(order):
    with connect() as db:
        db.execute("INSERT INTO outbox VALUES (%s) ON CONFLICT DO NOTHING", [order])


def relay():
    while True:
        try:
            with connect() as db:
                db.autocommit = True
                while True:
                    taken = db.execute("UPDATE outbox SET sent = true WHERE NOT sent RETURNING id")
                    for (order,) in taken.fetchall():
                        charge(order, order)
                    time.sleep(0.05)
        except (OSError, psycopg.Error) as error:
            print("relay:", error)
            time.sleep(0.05)


def start_relay():
    threading.Thread(target=relay, daemon=True).start()


globals()[os.environ["BACKGROUND"]]()
serve(globals())
