CREATE TABLE IF NOT EXISTS orders (id text PRIMARY KEY);

CREATE TABLE IF NOT EXISTS outbox (
    id text PRIMARY KEY,
    added timestamptz NOT NULL DEFAULT now(),
    sent boolean NOT NULL DEFAULT false
);

CREATE TABLE IF NOT EXISTS receipts (LIKE outbox INCLUDING ALL);
