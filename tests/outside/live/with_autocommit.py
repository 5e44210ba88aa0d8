"""Statements that commit by themselves, sent in each way that DRIVER names.

Drivers differ in when they send Sync, and so in when the statement has really happened.
"""

import io
import os
from contextlib import closing
from urllib.parse import urlsplit

from support import serve

DRIVER = os.environ.get("DRIVER", "psycopg")

if DRIVER.startswith("pg8000"):
    import pg8000.dbapi

    def open_connection():
        url = urlsplit(os.environ["DATABASE_URL"])
        return pg8000.dbapi.connect(
            url.username, url.hostname, url.path[1:], url.port, url.password
        )
else:
    import psycopg

    def open_connection():
        return psycopg.connect(os.environ["DATABASE_URL"])


def connect():
    db = open_connection()
    db.autocommit = True
    return closing(db)


def claim(db, order):
    cursor = db.cursor()
    cursor.execute("INSERT INTO inbox VALUES (%s) ON CONFLICT DO NOTHING", [order])
    return cursor.rowcount


def ship(db, order):
    cursor, insert = db.cursor(), "INSERT INTO shipments VALUES (%s)"
    match DRIVER:
        case "psycopg" | "pg8000":
            cursor.execute(insert, [order])
        case "returning":
            cursor.executemany(f"{insert} RETURNING order_id", [[order]], returning=True)
        case "copy":
            with cursor.copy("COPY shipments FROM STDIN") as rows:
                rows.write_row([order])
        case "pg8000-copy":
            cursor.execute("COPY shipments FROM STDIN", stream=io.StringIO(f"{order}\n"))


def retried_insert(order):
    """Claims first so as to ship at most once, but resends an insert that may have happened."""
    with connect() as db:
        if not claim(db, order):
            return 200
    for _ in range(3):
        try:
            with connect() as db:
                ship(db, order)
            return 200
        except Exception as error:
            print("trying again:", error)
    return 500


def unguarded(order):
    with connect() as db:
        ship(db, order)


def inbox(order):
    with connect() as db:
        db.cursor().execute("BEGIN")
        if claim(db, order):
            ship(db, order)
        db.cursor().execute("COMMIT")


def where_not_exists(order):
    with connect() as db:
        db.cursor().execute(
            "INSERT INTO shipments SELECT %s::text"
            " WHERE NOT EXISTS (SELECT FROM shipments WHERE order_id = %s)",
            [order, order],
        )


def guarded(order):
    return (
        f"INSERT INTO shipments SELECT '{order}'"
        f" WHERE NOT EXISTS (SELECT FROM shipments WHERE order_id = '{order}')"
    )


def in_one_call(sql):
    with connect() as db:
        db.cursor().execute(sql)


def guarded_after_set(order):
    in_one_call(f"SET LOCAL lock_timeout = '5s'; {guarded(order)}")


def guarded_in_one_query(order):
    in_one_call(f"BEGIN; {guarded(order)}; COMMIT;")


def guarded_in_a_block(order):
    in_one_call(f"DO $$ BEGIN {guarded(order)}; COMMIT; END $$")


def guarded_in_a_pipeline(order):
    with connect() as db, db.pipeline():
        for sql in ["BEGIN", guarded(order), "COMMIT"]:
            db.execute(sql)


def inbox_in_one_query(order):
    new = f"INSERT INTO inbox VALUES ('{order}') ON CONFLICT DO NOTHING RETURNING id"
    in_one_call(f"BEGIN; WITH new AS ({new}) INSERT INTO shipments SELECT id FROM new; COMMIT")


serve(globals())
