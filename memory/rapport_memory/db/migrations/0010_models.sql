-- What the operator's tools returned on the way to a reply. It lives and goes with that reply.
ALTER TABLE messages ADD tool_results bytea;

-- The model's provider declined a prompt over this message, so its thread's window leaves it out.
ALTER TABLE messages ADD declined boolean NOT NULL DEFAULT false;

-- The part of `tokens` that the provider read from its cache.
ALTER TABLE token_use ADD cached_tokens bigint NOT NULL DEFAULT 0;
