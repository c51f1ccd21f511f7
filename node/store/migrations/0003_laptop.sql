-- What a laptop owes its node, and what became of it. A proposal's text is in `texts` and a flag's
-- detail in `ballots`, where erasing finds them.
CREATE TABLE outbox (
    id TEXT PRIMARY KEY,     -- The idempotency key.
    kind TEXT NOT NULL,
    unit_id TEXT NOT NULL,
    url TEXT NOT NULL,
    recipient TEXT NOT NULL, -- The organisation, node and account. Empty until they are known.
    created_at INTEGER NOT NULL,
    flag_reason TEXT,
    duplicate_of TEXT,
    state TEXT NOT NULL,
    reason TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    unread INTEGER NOT NULL, -- Whether its author has yet to hear of the verdict.
    changed_at INTEGER NOT NULL,
    seq INTEGER NOT NULL
);
CREATE INDEX outbox_by_unit ON outbox (unit_id);
CREATE INDEX outbox_by_state ON outbox (state, attempts, seq);

-- How calls to one address, with one key, have gone.
CREATE TABLE links (
    id TEXT PRIMARY KEY,     -- A hash of the two.
    recipient TEXT NOT NULL,
    error TEXT NOT NULL,
    failures INTEGER NOT NULL,
    failed_at INTEGER NOT NULL,
    stalled INTEGER NOT NULL
);

-- At most one row.
CREATE TABLE replicas (
    id TEXT PRIMARY KEY,     -- The organisation.
    cursor TEXT NOT NULL,
    interest TEXT,
    synced_at INTEGER NOT NULL
);
