-- Format version 4. Every BLOB is JSON, in which _support/values.py marks what JSON lacks.

-- A tracing project, or an experiment.
CREATE TABLE projects (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL UNIQUE,
    dataset TEXT,
    body BLOB NOT NULL,                   -- as LangSmith's API gives it
    plan BLOB,                            -- what `evaluate` set out to do
    revision INTEGER NOT NULL DEFAULT 0,  -- goes up with every change to rows or scores
    digest BLOB,                          -- a summary that can be made again
    requests INTEGER NOT NULL DEFAULT 0,  -- these four are the judges'
    input_tokens INTEGER NOT NULL DEFAULT 0,
    output_tokens INTEGER NOT NULL DEFAULT 0,
    cost REAL DEFAULT 0,                  -- NULL once a request had no known price
    kind TEXT NOT NULL DEFAULT 'traces',  -- or, for an experiment, 'evaluate' or 'langsmith'
    metadata BLOB,
    state TEXT NOT NULL DEFAULT 'finished',  -- 'running' with a free lock file means that it died
    owed INTEGER,                         -- the rows that it should have; NULL for those it has
    stopped BLOB,                         -- why it stopped early
    unreported INTEGER NOT NULL DEFAULT 0 -- the judges' requests that reported no tokens
);

-- Results. A row's pk is its project's pk * 2^32 + its number, so an experiment is one range.
-- The narrow tables are scanned for statistics, and the wide ones are read a page at a time.
CREATE TABLE rows (
    pk INTEGER PRIMARY KEY,
    example TEXT NOT NULL,
    repeat INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    run_id TEXT,
    app_ran INTEGER NOT NULL DEFAULT 0,
    recorded INTEGER NOT NULL DEFAULT 0,  -- 1 where steps were recorded, even if there were none
    time REAL,                            -- seconds since the epoch
    latency REAL
);
CREATE INDEX rows_by_run ON rows (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX traced_rows_by_example ON rows (example, pk) WHERE run_id IS NOT NULL;

CREATE TABLE records (
    pk INTEGER PRIMARY KEY,
    record BLOB NOT NULL,  -- {inputs, outputs, expected, context, metadata, error, failure, ...}
    notes BLOB NOT NULL    -- {metric: {reasoning, error, details, label, calls, trace_id}}
);

-- The application's model calls, for a row that made any.
CREATE TABLE app_usage (
    pk INTEGER PRIMARY KEY,
    requests INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cost REAL,
    unreported INTEGER NOT NULL,
    by_model BLOB NOT NULL
);

-- The application's steps, for a row that has any.
CREATE TABLE traces (
    pk INTEGER PRIMARY KEY,
    trace BLOB NOT NULL  -- {steps, shared: [each message and document once], omitted, strays, ...}
);

CREATE TABLE metrics (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    project INTEGER NOT NULL,
    name TEXT NOT NULL,
    body BLOB NOT NULL,
    UNIQUE (project, name)
);

-- With neither a score nor an error kind, the metric does not apply to the row.
CREATE TABLE scores (
    metric INTEGER NOT NULL,
    number INTEGER NOT NULL,
    score REAL,
    error TEXT,
    label TEXT,  -- only where there is neither
    PRIMARY KEY (metric, number)
) WITHOUT ROWID;

-- A copy of a metric's scores at one revision of its project, which can be made again. The BLOBs
-- are little-endian arrays of int64 and of float64.
CREATE TABLE score_arrays (
    metric INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL,
    numbers BLOB NOT NULL,
    scores BLOB NOT NULL
);

-- The same for one field of all its records, such as the metadata, as a JSON object.
CREATE TABLE record_fields (
    project INTEGER NOT NULL,
    name TEXT NOT NULL,
    revision INTEGER NOT NULL,
    by_number TEXT NOT NULL,
    PRIMARY KEY (project, name)
);

-- A label holds for any row with the same example and output, and outlives its experiment.
CREATE TABLE labels (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    experiment TEXT NOT NULL,  -- the id of the project, and the row, on which it was given
    number INTEGER NOT NULL,
    key TEXT NOT NULL,
    value REAL NOT NULL,
    example TEXT NOT NULL,
    output TEXT NOT NULL,      -- a hash
    author TEXT,
    time TEXT,
    comment TEXT,
    scale TEXT NOT NULL,       -- as core/label.py writes it
    sample TEXT                -- the name of the random sample in which the row was drawn
);
CREATE UNIQUE INDEX labels_by_row ON labels (experiment, key, number, ifnull(author, ''));
CREATE INDEX labels_by_example ON labels (example);

-- The rows that were handed out for labelling, each with the sample in which it was last drawn.
CREATE TABLE drawn_rows (pk INTEGER PRIMARY KEY, sample TEXT NOT NULL);

-- The causes that `failure_groups` last named for a metric's low scores.
CREATE TABLE failure_causes (
    project INTEGER NOT NULL,
    key TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (project, key)
);

-- LangSmith's objects, as they came over the wire.
CREATE TABLE datasets (id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, body BLOB NOT NULL);

-- One entry for each version of an example.
CREATE TABLE examples (
    id TEXT NOT NULL,
    dataset TEXT NOT NULL,
    position INTEGER NOT NULL,
    since TEXT NOT NULL,
    until TEXT,
    body BLOB NOT NULL
);
CREATE INDEX examples_by_id ON examples (id);
CREATE INDEX examples_in_order ON examples (dataset, position, since, until);

-- A name for the version of a data set that began at `as_of`.
CREATE TABLE dataset_tags (
    dataset TEXT NOT NULL,
    tag TEXT NOT NULL,
    as_of TEXT NOT NULL,
    PRIMARY KEY (dataset, tag)
) WITHOUT ROWID;

-- The `files` in the body of a run or an example give each attachment's name, type and digest.
CREATE TABLE attachments (
    owner TEXT NOT NULL,  -- the id of the run or the example
    digest TEXT NOT NULL,
    data BLOB NOT NULL,   -- the file's bytes, not JSON
    PRIMARY KEY (owner, digest)
);

CREATE TABLE runs (
    pk INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    project TEXT,
    trace TEXT,
    is_root INTEGER NOT NULL,
    start_time TEXT,
    body BLOB NOT NULL
);
CREATE INDEX runs_by_project ON runs (project, start_time);
CREATE INDEX runs_by_time ON runs (start_time);
CREATE INDEX runs_by_trace ON runs (trace);

CREATE TABLE feedback (
    pk INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    run_id TEXT,
    project TEXT,
    key TEXT NOT NULL,
    source TEXT,
    body BLOB NOT NULL
);
CREATE INDEX feedback_by_run ON feedback (run_id);
CREATE INDEX feedback_by_project ON feedback (project);

CREATE TABLE comparisons (id TEXT PRIMARY KEY, body BLOB NOT NULL);
