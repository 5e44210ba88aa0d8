-- Two workers may start at once, and the trial keeps its tables apart from yours.
SELECT pg_advisory_xact_lock(hashtext('example_forwarded_key'));
CREATE SCHEMA IF NOT EXISTS example_forwarded_key;

CREATE TABLE IF NOT EXISTS payments (
  merchant     text        NOT NULL,
  payment_id   text        NOT NULL,
  request_hash text        NOT NULL,
  outcome      jsonb,
  started_at   timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (merchant, payment_id)
);
-- Alert on: SELECT * FROM payments WHERE outcome IS NULL AND started_at < now() - interval '1 hour';
