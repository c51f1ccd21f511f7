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
