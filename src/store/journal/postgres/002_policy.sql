-- The commons' signed policy: who may read, write and moderate. It is percent-encoded.
ALTER TABLE cairn_log ADD COLUMN policy text;
