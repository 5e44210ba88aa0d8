"""Two ways to give a new customer a welcome credit. dj-stripe may call either twice."""

from typing import Any

from django.db import connection  # type: ignore[import-untyped]


def faulty(event: Any, **_: object) -> None:
    with connection.cursor() as db:
        db.execute("INSERT INTO credits VALUES (%s)", [event.data["object"]["id"]])


def mended(event: Any, **_: object) -> None:
    with connection.cursor() as db:
        insert = "INSERT INTO unique_credits VALUES (%s) ON CONFLICT DO NOTHING"
        db.execute(insert, [event.data["object"]["id"]])
