"""Handlers on HTTP and on SQLite, whose calls a trial cannot see."""

import os
import sqlite3
from contextlib import closing
from urllib.request import urlopen

from support import charge, post, serve


def connect():
    return closing(sqlite3.connect("shop.db", isolation_level=None))


def charge_ledger(order):
    post(f"{os.environ['LEDGER_URL']}/{os.environ['LEDGER']}/charges", order, order)


def claim_released_on_error(order):
    """Only a real crash leaves the claim behind."""
    with connect() as db:
        if not db.execute("INSERT OR IGNORE INTO claims (id) VALUES (?)", [order]).rowcount:
            is_done = db.execute("SELECT 1 FROM claims WHERE id = ? AND done", [order]).fetchone()
            return 200 if is_done else 409
        try:
            charge(order, order)
        except BaseException:
            db.execute("DELETE FROM claims WHERE id = ?", [order])
            raise
        db.execute("UPDATE claims SET done = 1 WHERE id = ?", [order])


def race_between_gets(order):
    """No step falls between the check and the insert."""
    urlopen(f"{os.environ['PAYMENTS_URL']}/sessions/{order}").close()
    with connect() as db:
        if not db.execute("SELECT 1 FROM orders WHERE id = ?", [order]).fetchone():
            db.execute("INSERT INTO orders VALUES (?)", [order])
    urlopen(f"{os.environ['PAYMENTS_URL']}/receipts/{order}").close()


with connect() as db:
    db.execute("CREATE TABLE IF NOT EXISTS claims (id TEXT PRIMARY KEY, done INTEGER DEFAULT 0)")
    db.execute("CREATE TABLE IF NOT EXISTS orders (id TEXT)")
serve(globals())
