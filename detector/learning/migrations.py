"""The tables of the learning database. A migration that has been released is never edited."""

MIGRATIONS = (
    """
    CREATE TABLE reviews (
        id TEXT PRIMARY KEY,
        verdict TEXT,       -- with its session; null while a label waits for its request
        score REAL,
        reason TEXT,        -- null when nobody asked for the label
        probability REAL,   -- of having been asked for
        signature INTEGER,  -- equal for look-alikes
        review_group TEXT,  -- the same, as a person would see it; null when none is asked
        answer INTEGER,     -- a replayed record's own label, held back until the clock reaches `due`
        due INTEGER,
        label INTEGER,
        source TEXT,
        labelled_at REAL,
        sequence INTEGER    -- the order in which labels became usable; 0 until their session is here
    );
    CREATE INDEX reviews_due ON reviews (due) WHERE due IS NOT NULL;
    CREATE INDEX reviews_sequence ON reviews (sequence) WHERE sequence IS NOT NULL;
    CREATE INDEX reviews_open ON reviews (review_group, reason) WHERE label IS NULL AND due IS NULL;
    CREATE TABLE workers (id TEXT PRIMARY KEY, sessions INTEGER NOT NULL, heard_at REAL NOT NULL, report BLOB NOT NULL);
    CREATE TABLE generations (
        base TEXT NOT NULL,
        number INTEGER NOT NULL,
        created_at REAL NOT NULL,
        outcome TEXT NOT NULL,
        evidence BLOB NOT NULL,
        resolver BLOB,      -- empty for the ensemble alone; null when it never served or is too old to keep
        PRIMARY KEY (base, number)
    )
    """,
)
