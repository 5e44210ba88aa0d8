-- The journal's header. There is one row at most.
CREATE TABLE cairn_log (
    only_row  boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    log_key   text    NOT NULL,
    -- True until `cairn restore` has verified the last entry. No server starts before then.
    restoring boolean NOT NULL
);

-- The two unique constraints are the gate between servers.
CREATE TABLE cairn_journal (
    idx         bigint PRIMARY KEY CHECK (idx >= 0),
    name        bytea  NOT NULL,
    signer      bytea  NOT NULL,
    -- Text and not jsonb, because these very bytes are hashed.
    entry       text   NOT NULL,
    record      text,
    first       bigint,
    takedown    bigint,
    idempotency bytea,
    UNIQUE (name, signer),
    CHECK (num_nonnulls(record, first, takedown) = 1)
);
