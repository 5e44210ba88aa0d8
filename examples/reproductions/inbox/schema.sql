-- Two workers may start at once, and the trial keeps its tables apart from yours.
SELECT pg_advisory_xact_lock(hashtext('example_inbox'));
CREATE SCHEMA IF NOT EXISTS example_inbox;

CREATE TABLE IF NOT EXISTS inbox (
  consumer     text        NOT NULL,
  message_id   text        NOT NULL,
  payload_hash text        NOT NULL,
  received_at  timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (consumer, message_id)
);
-- Run daily: DELETE FROM inbox WHERE received_at < now() - interval '30 days';

CREATE TABLE IF NOT EXISTS dead_letters (
  consumer   text  NOT NULL,
  message_id text  NOT NULL,
  payload    jsonb NOT NULL,
  PRIMARY KEY (consumer, message_id, payload)
);

-- The work. It has no unique key, so only the inbox keeps it single.
CREATE TABLE IF NOT EXISTS credits (account text NOT NULL, cents bigint NOT NULL);
