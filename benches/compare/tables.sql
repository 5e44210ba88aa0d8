CREATE TABLE corpus (number bigint PRIMARY KEY, hash bytea, body text);
-- Kept whole, so that a row comes out of here as it would off the network.
ALTER TABLE corpus ALTER body SET STORAGE plain;

CREATE TABLE plain (hash bytea PRIMARY KEY, body text) WITH (autovacuum_enabled = off);

CREATE TABLE indexed (
    hash bytea PRIMARY KEY,
    body text,
    words tsvector GENERATED ALWAYS AS (to_tsvector('english', body)) STORED
) WITH (autovacuum_enabled = off);
