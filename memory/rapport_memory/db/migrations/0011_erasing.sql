-- Replies that lost some sentences. `replies` counts those that went whole.
ALTER TABLE erasures ADD redacted_replies integer NOT NULL DEFAULT 0;

-- Behind the fence, forgetting a fact reads again the few of a person's messages that ever changed.
CREATE INDEX messages_changed ON messages (account_id) WHERE revision > 0 AND NOT from_bot;

-- `is_intact` is called no more, since it waits for every erasure. It stays for the workers of the
-- first release, which go on answering during an upgrade.
