-- Two workers may start at once, and the trial keeps its tables apart from yours.
SELECT pg_advisory_xact_lock(hashtext('example_stripe_webhook'));
CREATE SCHEMA IF NOT EXISTS example_stripe_webhook;

CREATE TABLE IF NOT EXISTS orders (
  account    text NOT NULL,
  session_id text NOT NULL,
  event_id   text,
  PRIMARY KEY (account, session_id)
);

-- The work. These have no unique key, so only the order's row keeps them single.
CREATE TABLE IF NOT EXISTS stock_moves (session_id text NOT NULL, price text, change integer NOT NULL);
-- An outbox: a job of its own sends the mail.
CREATE TABLE IF NOT EXISTS receipts_to_send (session_id text NOT NULL, address text);
