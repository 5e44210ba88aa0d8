//! The path of a publish. `publish` checks a record on the caller's thread and queues it. The
//! `sequencer` has `admission` judge it, dates it by the `clock`, and writes it.

pub mod admission;
pub mod clock;
mod precedent;
mod publish;
mod restating;
pub mod revoking;
pub mod sequencer;
