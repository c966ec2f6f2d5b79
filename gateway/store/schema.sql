-- The tables of format 2. Names are the digests that the package's comment
-- describes, and expiries are in Unix milliseconds.

CREATE TABLE IF NOT EXISTS calls (
  id       INTEGER PRIMARY KEY,
  name     TEXT NOT NULL UNIQUE,
  share    TEXT NOT NULL,
  started  INTEGER NOT NULL,          -- in Unix microseconds
  expires  INTEGER NOT NULL,
  record   BLOB NOT NULL,
  mirrored INTEGER NOT NULL DEFAULT 0 -- 1 while an older gateway may still change its files
);
CREATE INDEX IF NOT EXISTS calls_by_expiry ON calls (expires);
CREATE INDEX IF NOT EXISTS calls_by_owner ON calls (substr(name, 1, 16), started);

CREATE TABLE IF NOT EXISTS blobs (
  id    INTEGER PRIMARY KEY, -- in order of writing
  call  INTEGER NOT NULL REFERENCES calls ON DELETE CASCADE,
  part  TEXT NOT NULL,
  share TEXT NOT NULL,       -- 'cache' for a page cache
  size  INTEGER NOT NULL,
  whole BLOB,                -- the data, if it is small
  UNIQUE (call, part)
);
CREATE INDEX IF NOT EXISTS blobs_by_share ON blobs (share);

-- A larger blob is cut into chunks, because SQL can only load a value whole.
CREATE TABLE IF NOT EXISTS chunks (
  blob  INTEGER NOT NULL REFERENCES blobs ON DELETE CASCADE,
  start INTEGER NOT NULL, -- its offset in the blob
  data  BLOB NOT NULL,
  PRIMARY KEY (blob, start)
);

CREATE TABLE IF NOT EXISTS links (
  name    TEXT PRIMARY KEY,
  share   TEXT NOT NULL,
  expires INTEGER NOT NULL,
  record  BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS links_by_expiry ON links (expires);
CREATE INDEX IF NOT EXISTS links_by_share ON links (share, expires);

CREATE TABLE IF NOT EXISTS pins (
  name   TEXT PRIMARY KEY,
  record BLOB NOT NULL
);

-- Running totals, so that checking a limit does not read a whole table. The row
-- named 'all' has the sums of the others. Insertions are added only as their commit
-- ends, in shares.go, so a removal in that commit may have to create the row.
CREATE TABLE IF NOT EXISTS shares (
  name  TEXT PRIMARY KEY,
  calls INTEGER NOT NULL,
  bytes INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TRIGGER IF NOT EXISTS call_removed AFTER DELETE ON calls BEGIN
  INSERT INTO shares VALUES ('all', -1, 0), (old.share, -1, 0) ON CONFLICT DO UPDATE SET calls = calls - 1;
END;
CREATE TRIGGER IF NOT EXISTS blob_removed AFTER DELETE ON blobs BEGIN
  INSERT INTO shares VALUES ('all', 0, -old.size), (old.share, 0, -old.size) ON CONFLICT DO UPDATE SET bytes = bytes - old.size;
END;
