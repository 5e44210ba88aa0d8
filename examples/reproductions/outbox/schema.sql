-- Two workers may start at once, and the trial keeps its tables apart from yours.
SELECT pg_advisory_xact_lock(hashtext('example_outbox'));
CREATE SCHEMA IF NOT EXISTS example_outbox;

CREATE TABLE IF NOT EXISTS orders (
  service      text NOT NULL,
  order_id     text NOT NULL,
  request_hash text NOT NULL,
  item         text NOT NULL,
  PRIMARY KEY (service, order_id)
);

CREATE TABLE IF NOT EXISTS outbox (
  service    text        NOT NULL,
  message_id text        NOT NULL,
  payload    text        NOT NULL,
  failures   integer     NOT NULL DEFAULT 0,
  created_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (service, message_id)
);
-- Alert on: SELECT now() - min(created_at) FROM outbox;
