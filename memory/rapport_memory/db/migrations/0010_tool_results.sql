-- What the operator's tools returned on the way to a reply. It lives and goes with that reply.
ALTER TABLE messages ADD tool_results bytea;

-- The part of `tokens` that the provider read from its cache.
ALTER TABLE token_use ADD cached_tokens bigint NOT NULL DEFAULT 0;
