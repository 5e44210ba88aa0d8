-- Two workers may start at once, and the trial keeps its tables apart from yours.
SELECT pg_advisory_xact_lock(hashtext('example_mail'));
CREATE SCHEMA IF NOT EXISTS example_mail;

-- Written before the first send, and never changed, so that every attempt makes the same request.
CREATE TABLE IF NOT EXISTS letters (
  mailing   text NOT NULL,
  recipient text NOT NULL,
  address   text NOT NULL,
  subject   text NOT NULL,
  body      text NOT NULL,
  PRIMARY KEY (mailing, recipient)
);

CREATE TABLE IF NOT EXISTS deliveries (
  mailing       text        NOT NULL,
  recipient     text        NOT NULL,
  claimed_until timestamptz NOT NULL,
  sent_at       timestamptz,
  PRIMARY KEY (mailing, recipient)
);
