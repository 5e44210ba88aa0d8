-- The commons' signed policy: who may read, write and moderate.
ALTER TABLE cairn_log ADD COLUMN policy text;
