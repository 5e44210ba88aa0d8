//! Lets time pass for a program whose own clock cannot be moved.

use std::time::Duration;

use super::Rig;
use crate::record::Span;
use crate::trial::error::TrialError;
use crate::trial::live::clients::LOCKED;
use crate::trial::live::trace::What;
use crate::trial::moves::{Message, Worker};

/// By how many seconds expiries and `advance` move, the first, second and any later time.
const LEAPS: [u64; 3] = [5 * 60, 20 * 60, 80 * 60];

impl Rig<'_> {
    pub(super) fn let_time_pass(&mut self) -> Result<(), TrialError> {
        let time = &self.plan.time;
        let seconds = LEAPS[self.passes.min(LEAPS.len() - 1)];
        self.passes += 1;
        if let Some(lease) = time.lease {
            self.troupe.pause(lease + lease / 10)?;
        }
        let values = self.key(Message::First)?.values().with("seconds", seconds);
        let mut leapt = false;
        for action in &time.advance {
            match self.perform(action, &values) {
                // Nobody else could take over a row that the stalled worker has locked, either.
                Err(TrialError::Invalid(why)) if why.ends_with(LOCKED) => {}
                performed => leapt |= performed.map(|_| true)?,
            }
        }
        let written = self.troupe.setting.board.state().written.clone();
        let mut expired = false;
        self.still_expiring = false;
        for (service, database, key) in written {
            let by = Duration::from_secs(seconds);
            let left = self.clients.age(service, database, &key, by);
            let left = left
                .map_err(|why| TrialError::Environment(format!("could not expire a key: {why}")))?;
            leapt |= left.is_some();
            expired |= left.is_some_and(|left| left <= by);
            self.still_expiring |= left.is_some_and(|left| left > by);
        }
        self.outlived |= self.still_expiring;
        if leapt || time.lease.is_some() {
            self.record(Worker::B, self.transcript.steps.len(), What::TimePassed { expired });
        }
        let words = match time.lease {
            _ if leapt => format!("{} later", Span::Seconds(seconds).in_words()),
            Some(_) => "the lease passes".into(),
            None => "later".into(),
        };
        self.transcript.note(Worker::B, &words);
        Ok(())
    }
}
