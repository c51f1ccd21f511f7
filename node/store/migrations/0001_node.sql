-- Times are milliseconds since the epoch. A `seq` is a number of the change sequence.
--
-- Users' text lives only in `texts`, `records` and `ballots`. Their rows are appended and never
-- resized, so SQLite never moves one and leaves no copy behind: erasing overwrites it in place.

-- The last number of the change sequence that each kind of change took.
CREATE TABLE topics (
    name TEXT PRIMARY KEY,
    seq INTEGER NOT NULL
);

CREATE TABLE facts (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE records (
    seq INTEGER PRIMARY KEY,
    label TEXT NOT NULL,     -- The second in which it was signed, then its digest.
    nonce TEXT NOT NULL,     -- With the label, the cursor that stands for this row.
    kind TEXT NOT NULL,
    org TEXT NOT NULL,
    audience TEXT NOT NULL,
    unit_id TEXT NOT NULL,   -- Empty when the record names no unit.
    successor_id TEXT,
    vote_id TEXT,
    via TEXT,                -- The peer or file that it came through. Null when it was signed here.
    received_at INTEGER NOT NULL,
    erased INTEGER NOT NULL,
    size INTEGER NOT NULL,
    signature BLOB NOT NULL,
    payload BLOB NOT NULL
);
CREATE INDEX records_by_label ON records (label);
CREATE INDEX records_by_unit ON records (unit_id);
CREATE INDEX records_by_successor ON records (successor_id) WHERE successor_id IS NOT NULL;
CREATE INDEX records_by_vote ON records (vote_id) WHERE vote_id IS NOT NULL;

CREATE TABLE organisations (
    id TEXT PRIMARY KEY,
    records INTEGER NOT NULL
);

CREATE TABLE texts (
    id INTEGER PRIMARY KEY,
    body BLOB NOT NULL
);

-- One row a unit id: a proposal made here, or what the records on that id add up to.
-- Rows are never deleted, so that every process that follows the sequence sees a unit go.
CREATE TABLE units (
    slot INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    seq INTEGER NOT NULL,
    origin TEXT NOT NULL,
    status TEXT NOT NULL,
    tier TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    author TEXT,
    nominated INTEGER NOT NULL,
    reviewed_by TEXT,
    reviewed_at INTEGER,
    reason TEXT,
    contested INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    domains TEXT NOT NULL,
    context TEXT NOT NULL,
    text_id INTEGER,
    confirmed_at INTEGER NOT NULL,
    marks TEXT NOT NULL,
    tallies BLOB NOT NULL
);
CREATE INDEX units_by_seq ON units (seq);
CREATE INDEX units_by_fingerprint ON units (fingerprint);
CREATE INDEX units_by_activity ON units (coalesce(reviewed_at, created_at))
    WHERE author IS NOT NULL OR reviewed_at IS NOT NULL;

-- What a vote's record leaves out: who cast it, and why.
CREATE TABLE ballots (
    seq INTEGER PRIMARY KEY,
    unit_id TEXT NOT NULL,
    voter TEXT NOT NULL,
    is_flag INTEGER NOT NULL,
    time INTEGER NOT NULL,
    vote_id TEXT,            -- Null for a repeat, which is kept only for its retry key.
    retry_key TEXT,
    detail BLOB
);
CREATE INDEX ballots_by_unit ON ballots (unit_id, voter, time);
CREATE UNIQUE INDEX ballots_by_retry_key ON ballots (voter, retry_key) WHERE retry_key IS NOT NULL;

CREATE TABLE users (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    password_hash TEXT,
    created_at INTEGER NOT NULL
);
CREATE UNIQUE INDEX users_by_name ON users (lower(name));

-- API keys, sessions and feed tokens. The owner is a user or, for a feed token, a peer.
CREATE TABLE credentials (
    id TEXT PRIMARY KEY,
    scope TEXT NOT NULL,
    owner TEXT NOT NULL,
    secret_hash TEXT NOT NULL,
    prefix TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER,
    name TEXT NOT NULL,
    labels TEXT NOT NULL,
    ttl TEXT NOT NULL,
    last_used_at INTEGER,
    revoked_at INTEGER
);
CREATE INDEX credentials_by_owner ON credentials (owner);

CREATE TABLE login_attempts (
    username TEXT NOT NULL,
    address TEXT NOT NULL,
    time INTEGER NOT NULL
);
CREATE INDEX login_attempts_by_username ON login_attempts (username);

CREATE TABLE invites (
    id TEXT PRIMARY KEY,     -- The hash of its secret.
    same_org INTEGER NOT NULL,
    root_path TEXT,
    inviter TEXT NOT NULL,
    expires_at INTEGER NOT NULL
);

CREATE TABLE peers (
    id TEXT PRIMARY KEY,
    org TEXT NOT NULL,
    node TEXT NOT NULL,
    name TEXT NOT NULL,
    paired_at INTEGER NOT NULL,
    token TEXT,              -- For its feed. Null when it only pulls from us.
    url TEXT,
    pin TEXT,
    hint TEXT,
    cursor TEXT NOT NULL,
    interest TEXT,
    received INTEGER NOT NULL,
    refused INTEGER NOT NULL,
    last_refusal TEXT,
    last_contact_at INTEGER,
    last_error TEXT,
    UNIQUE (org, node)
);

CREATE TABLE history (
    seq INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL
);

-- The word index and the vectors. Both are made from `texts`, and trail it.

CREATE INDEX units_by_text ON units (text_id);

-- The units of one block of slots that hold one term. A term is a 32-bit hash, so no word is here.
CREATE TABLE postings (
    id INTEGER PRIMARY KEY,  -- The block, then the term.
    entries BLOB NOT NULL
);

-- The terms that each text added to `postings`, by which erasing it finds them again.
CREATE TABLE indexed_texts (
    id INTEGER PRIMARY KEY,  -- As in `texts`.
    slot INTEGER NOT NULL,
    terms BLOB NOT NULL
);

CREATE TABLE vectors (
    seq INTEGER PRIMARY KEY,
    text_id INTEGER NOT NULL,
    slot INTEGER NOT NULL,
    model TEXT NOT NULL,
    vector BLOB NOT NULL
);
CREATE UNIQUE INDEX vectors_by_text ON vectors (text_id, model);

-- The in-memory index as it stood at `seq`, which spares a new process building it. It has at most one
-- row, so that SQLite never moves it: it names tags, and is deleted whenever a text is erased.
CREATE TABLE index_snapshots (
    seq INTEGER PRIMARY KEY,
    aliases TEXT NOT NULL,   -- A digest of the table under which tags were counted.
    body BLOB NOT NULL
);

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
