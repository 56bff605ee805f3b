-- It was imported while neither the export nor the platform could say who reads its room. It counts
-- as not said in the open, until an import that asks the platform settles that.
ALTER TABLE messages ADD assumed_closed boolean NOT NULL DEFAULT false;
