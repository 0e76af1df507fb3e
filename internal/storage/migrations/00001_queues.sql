-- One text serves SQLite and PostgreSQL. Times are Unix nanoseconds, 0 for
-- none. Lists and small records are JSON. Ids count from 1 within a queue.

-- +goose Up

-- The servers that are taken to be alive. One whose row is gone can write nothing.
CREATE TABLE replicas (
    id     TEXT PRIMARY KEY,
    queues TEXT NOT NULL,
    slots  BIGINT NOT NULL,
    beats  BIGINT NOT NULL
);

-- Updating a queue's row is taking its lock.
CREATE TABLE queues (
    queue      TEXT PRIMARY KEY,
    -- The replica that runs its stages.
    leader     TEXT NOT NULL DEFAULT '',
    repo       TEXT NOT NULL DEFAULT '',
    branch     TEXT NOT NULL DEFAULT '',
    analyzer   TEXT NOT NULL DEFAULT '',
    remote_tip TEXT NOT NULL DEFAULT '',
    pushes     BIGINT NOT NULL DEFAULT 0,
    landing    TEXT NOT NULL DEFAULT 'null',
    intent     TEXT NOT NULL DEFAULT 'null',
    faults     TEXT NOT NULL DEFAULT '{}',
    clashes    TEXT NOT NULL DEFAULT '{}',
    pulls_read BIGINT NOT NULL DEFAULT 0,
    built      BIGINT NOT NULL DEFAULT 0,
    controls   TEXT NOT NULL DEFAULT '{}',
    evidence   TEXT NOT NULL DEFAULT '{}',
    learned    TEXT NOT NULL DEFAULT '{}'
);

CREATE TABLE moves (
    queue     TEXT NOT NULL,
    id        BIGINT NOT NULL,
    commit_id TEXT NOT NULL,
    health    TEXT NOT NULL,
    batches   TEXT NOT NULL,
    footprint TEXT NOT NULL,
    combined  BIGINT NOT NULL,
    PRIMARY KEY (queue, id)
);

CREATE TABLE requests (
    queue       TEXT NOT NULL,
    id          BIGINT NOT NULL,
    ref         TEXT NOT NULL,
    full_ref    TEXT NOT NULL,
    head        TEXT NOT NULL,
    stack       BIGINT NOT NULL,
    strategy    TEXT NOT NULL,
    priority    TEXT NOT NULL,
    actor       TEXT NOT NULL,
    accepted_at BIGINT NOT NULL,
    joined_at   BIGINT NOT NULL,
    pull        TEXT NOT NULL,
    commit_text TEXT NOT NULL,
    phase       TEXT NOT NULL,
    footprint   TEXT NOT NULL,
    analyzed    BIGINT NOT NULL,
    stacked_on  TEXT NOT NULL,
    heads_below TEXT NOT NULL,
    author      TEXT NOT NULL,
    lines       BIGINT NOT NULL,
    batch       BIGINT NOT NULL,
    reason      TEXT NOT NULL,
    message     TEXT NOT NULL,
    commit_id   TEXT NOT NULL,
    build       BIGINT NOT NULL,
    ended_at    BIGINT NOT NULL,
    -- The queue's latest request when this one ended: it overlapped all up to that one.
    ended_after BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (queue, id)
);
CREATE INDEX requests_by_phase ON requests (queue, phase, priority, id);
CREATE INDEX requests_by_head ON requests (queue, head);
CREATE INDEX requests_by_ref ON requests (queue, full_ref);
CREATE INDEX requests_by_end ON requests (queue, ended_at);
CREATE INDEX requests_by_stack ON requests (queue, stack);

-- The commits that a live request would bring, to find stacks by ancestry.
CREATE TABLE request_commits (
    queue     TEXT NOT NULL,
    request   BIGINT NOT NULL,
    commit_id TEXT NOT NULL,
    PRIMARY KEY (queue, request, commit_id)
);
CREATE INDEX request_commits_by_commit ON request_commits (queue, commit_id, request);

CREATE TABLE batches (
    queue           TEXT NOT NULL,
    id              BIGINT NOT NULL,
    state           TEXT NOT NULL,
    requests        TEXT NOT NULL,
    footprint       TEXT NOT NULL,
    analyzed        BIGINT NOT NULL,
    stacked_on      TEXT NOT NULL,
    merge_conflicts TEXT NOT NULL,
    priority        TEXT NOT NULL,
    arrived_at      BIGINT NOT NULL,
    author          TEXT NOT NULL,
    lines           BIGINT NOT NULL,
    expected        BIGINT NOT NULL,
    passed          BIGINT NOT NULL,
    held            BOOLEAN NOT NULL,
    refusal         TEXT NOT NULL,
    bottleneck      TEXT NOT NULL,
    -- Ids and ranges of ids, such as "3 7-12".
    dependencies    TEXT NOT NULL,
    PRIMARY KEY (queue, id)
);
CREATE INDEX batches_by_state ON batches (queue, state);

-- The reverse of batches.dependencies, for dependents that are in flight. Bit n
-- of a row stands for the dependency block * 63 + n. With a row for each pair, a
-- batch that conflicts with a full queue would write to 500 pages.
CREATE TABLE dependents (
    queue     TEXT NOT NULL,
    block     BIGINT NOT NULL,
    dependent BIGINT NOT NULL,
    bits      BIGINT NOT NULL,
    PRIMARY KEY (queue, block, dependent)
);
CREATE INDEX dependents_by_dependent ON dependents (queue, dependent);

-- The batches that landed ahead of a dependency.
CREATE TABLE passes (
    queue  TEXT NOT NULL,
    batch  BIGINT NOT NULL,
    passed BIGINT NOT NULL,
    why    TEXT NOT NULL,
    PRIMARY KEY (queue, batch, passed)
);
CREATE INDEX passes_by_passed ON passes (queue, passed);

CREATE TABLE builds (
    queue        TEXT NOT NULL,
    id           BIGINT NOT NULL,
    state        TEXT NOT NULL,
    base         BIGINT NOT NULL,
    batches      TEXT NOT NULL,
    on_red_trunk BOOLEAN NOT NULL,
    alone        BOOLEAN NOT NULL,
    void         BOOLEAN NOT NULL,
    started_at   BIGINT NOT NULL,
    ended_at     BIGINT NOT NULL,
    commit_id    TEXT NOT NULL,
    against      TEXT NOT NULL,
    replica      TEXT NOT NULL,
    timed_out    BOOLEAN NOT NULL,
    detail       TEXT NOT NULL,
    url          TEXT NOT NULL,
    PRIMARY KEY (queue, id)
);
CREATE INDEX builds_by_state ON builds (queue, state);
CREATE INDEX builds_by_replica ON builds (replica, state);

-- A build's log, in chunks. Each is known by the offset at which it stops.
CREATE TABLE logs (
    queue TEXT NOT NULL,
    build BIGINT NOT NULL,
    stop  BIGINT NOT NULL,
    data  BYTEA NOT NULL,
    PRIMARY KEY (queue, build, stop)
);

-- Composed commits, for the replicas that did not compose them.
CREATE TABLE packs (
    queue     TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    base      TEXT NOT NULL,
    data      BYTEA NOT NULL,
    PRIMARY KEY (queue, commit_id)
);

-- The reverse of builds.batches.
CREATE TABLE batch_builds (
    queue TEXT NOT NULL,
    batch BIGINT NOT NULL,
    build BIGINT NOT NULL,
    PRIMARY KEY (queue, batch, build)
);

CREATE TABLE actions (
    queue   TEXT NOT NULL,
    id      BIGINT NOT NULL,
    request BIGINT NOT NULL,
    at      BIGINT NOT NULL,
    actor   TEXT NOT NULL,
    verb    TEXT NOT NULL,
    detail  TEXT NOT NULL,
    PRIMARY KEY (queue, id)
);
CREATE INDEX actions_by_request ON actions (queue, request);

-- The queue's side of each pull request, by its number.
CREATE TABLE threads (
    queue  TEXT NOT NULL,
    id     BIGINT NOT NULL,
    due    BOOLEAN NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (queue, id)
);
CREATE INDEX threads_by_due ON threads (queue, due);

-- Events that an outgoing webhook is yet to take.
CREATE TABLE deliveries (
    queue   TEXT NOT NULL,
    id      BIGINT NOT NULL,
    webhook TEXT NOT NULL,
    event   TEXT NOT NULL,
    PRIMARY KEY (queue, id)
);

-- Messages that are yet to be acked. A queue's on one topic are a partition.
CREATE TABLE messages (
    queue     TEXT NOT NULL,
    topic     TEXT NOT NULL,
    subject   BIGINT NOT NULL,
    position  BIGINT NOT NULL,
    -- Counts publications, so that one made during a delivery is not acked by it.
    version   BIGINT NOT NULL DEFAULT 1,
    failures  BIGINT NOT NULL DEFAULT 0,
    error     TEXT NOT NULL DEFAULT '',
    due_at    BIGINT NOT NULL,
    set_aside BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (queue, topic, subject)
);
CREATE INDEX messages_in_order ON messages (queue, topic, position);
