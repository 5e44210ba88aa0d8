//! `cairn serve`, seen from outside.

mod batches;
mod cluster;
mod durability;
mod escaping;
mod feed;
mod fixtures;
mod fleets;
mod forms;
mod html;
mod idempotency;
mod limits;
mod operations;
mod own_postgres;
mod publishing;
mod rates;
mod reading;
mod search;
mod shell;
mod statements;
mod syndication;
mod takedowns;
mod transparency;
