-- Neither table is touched by forgetting: blocks and quotas stand.

CREATE TABLE blocks (
    space text NOT NULL,
    account_id bigint NOT NULL REFERENCES accounts,
    PRIMARY KEY (account_id, space)
);

CREATE TABLE allowances (
    account_id bigint PRIMARY KEY REFERENCES accounts,
    recent timestamptz[] NOT NULL DEFAULT '{}', -- when their last answered messages were written
    noticed boolean NOT NULL DEFAULT false -- they have been told of the limit that holds now
);
