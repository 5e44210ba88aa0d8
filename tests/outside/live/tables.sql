CREATE TABLE inbox (id text PRIMARY KEY);
CREATE TABLE shipments (order_id text NOT NULL);
CREATE TABLE jobs (id text PRIMARY KEY, holder text, until timestamptz, done boolean DEFAULT false);
CREATE TABLE unsent (id text PRIMARY KEY);
