-- Two workers may start at once, and the trial keeps its tables apart from yours.
SELECT pg_advisory_xact_lock(hashtext('example_idempotency_keys'));
CREATE SCHEMA IF NOT EXISTS example_idempotency_keys;

CREATE TABLE IF NOT EXISTS idempotency_keys (
  account      text        NOT NULL,
  request_key  text        NOT NULL,
  request_hash text        NOT NULL,
  status       integer,
  response     text,
  created_at   timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (account, request_key)
);
-- Run once: CREATE INDEX ON idempotency_keys (created_at);
-- Run daily: DELETE FROM idempotency_keys WHERE created_at < now() - interval '3 days';

-- The work. Each order gets a new id, so only the table above keeps it single.
CREATE TABLE IF NOT EXISTS orders (id uuid PRIMARY KEY, account text NOT NULL, item text NOT NULL);
