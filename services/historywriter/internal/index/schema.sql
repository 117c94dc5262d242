-- How far the index has read: the cursor and the sequence of its last record. It may have forgotten those below forgotten.
CREATE TABLE position (cursor TEXT NOT NULL, sequence INTEGER NOT NULL, forgotten INTEGER NOT NULL);
INSERT INTO position VALUES ('', 0, 0);

-- The records of each application, attempt, container and skipped task. Every other table is derived from this one.
-- The key is the sequence of the older record, so new rows go at one end and retention works at the other.
CREATE TABLE things (
	sequence INTEGER PRIMARY KEY,
	cluster INTEGER NOT NULL, app INTEGER NOT NULL, kind INTEGER NOT NULL, number INTEGER NOT NULL,
	attempt INTEGER NOT NULL,
	note INTEGER NOT NULL,
	node TEXT, -- of a container that has not ended
	finish_sequence INTEGER NOT NULL,
	start BLOB, finish BLOB
);
CREATE UNIQUE INDEX things_by_id ON things (cluster, app, kind, number);
CREATE INDEX things_by_note ON things (cluster, app, note, number) WHERE note > 0;
CREATE INDEX live_by_node ON things (node, cluster, app, number) WHERE node IS NOT NULL;
CREATE INDEX live_by_app ON things (cluster, app) WHERE node IS NOT NULL;

-- What applications are searched and sorted by. Each index ends with the key, which is the order of submission.
CREATE TABLE apps (
	cluster INTEGER, app INTEGER,
	name TEXT NOT NULL, user TEXT NOT NULL, queue TEXT NOT NULL, status INTEGER NOT NULL,
	started INTEGER, duration INTEGER NOT NULL, containers INTEGER NOT NULL, vcores INTEGER NOT NULL,
	totals BLOB NOT NULL,
	PRIMARY KEY (cluster, app)
) WITHOUT ROWID;
CREATE INDEX apps_by_name ON apps (name);
CREATE INDEX apps_by_user ON apps (user);
CREATE INDEX apps_by_queue ON apps (queue);
CREATE INDEX apps_by_status ON apps (status);
CREATE INDEX apps_by_duration ON apps (duration);
CREATE INDEX apps_by_containers ON apps (containers);
CREATE INDEX apps_by_vcores ON apps (vcores);

CREATE TABLE tags (tag TEXT, cluster INTEGER, app INTEGER, PRIMARY KEY (tag, cluster, app)) WITHOUT ROWID;

-- Every queue that a record has named.
CREATE TABLE queues (name TEXT PRIMARY KEY) WITHOUT ROWID;

-- Use over time, as changes, with containers and GPUs in thousandths: see load.go.
CREATE TABLE load (
	bucket INTEGER, user TEXT, queue TEXT, user_group TEXT,
	step0 INTEGER, step1 INTEGER, step2 INTEGER, step3 INTEGER, part0 REAL, part1 REAL, part2 REAL, part3 REAL,
	used0 REAL, used1 REAL, used2 REAL, used3 REAL,
	PRIMARY KEY (bucket, user, queue, user_group)
) WITHOUT ROWID;
CREATE TABLE app_load (
	cluster INTEGER, app INTEGER, bucket INTEGER,
	step0 INTEGER, step1 INTEGER, step2 INTEGER, step3 INTEGER, part0 REAL, part1 REAL, part2 REAL, part3 REAL,
	PRIMARY KEY (cluster, app, bucket)
) WITHOUT ROWID;
