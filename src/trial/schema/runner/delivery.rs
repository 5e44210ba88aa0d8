//! One attempt at a message, and the values that its statements are given.

use crate::trial::moves::Message;
use crate::trial::schema::database::{Arguments, Row, Times};
use crate::trial::schema::design::{Design, KeyOrigin, Mismatch};
use crate::trial::schema::sql::Statement;
use crate::trial::schema::trial_clock::TrialClock;

/// The first message's key and the next one's.
pub type Keys = [String; 2];

/// Thirty-two digits, which cast to a UUID as well as to an integer.
pub fn id(number: u32) -> String {
    format!("{number:032}")
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Purging,
    Handling,
    /// It has lost a gate, and looks for the stored result.
    Replaying,
}

pub struct Delivery<'a> {
    pub message: Message,
    pub attempt: u32,
    pub phase: Phase,
    /// What is left of this phase's statements.
    pub script: &'a [Statement],
    pub stored_result: Option<Row>,
    pub blocked: bool,
    /// When its open transaction began, in milliseconds.
    pub began: Option<i64>,
    /// Whether it has changed a row, and whether it has had an effect.
    pub wrote: bool,
    pub worked: bool,
}

impl<'a> Delivery<'a> {
    pub fn new(message: Message, attempt: u32, phase: Phase, script: &'a [Statement]) -> Self {
        Self {
            message,
            attempt,
            phase,
            script,
            stored_result: None,
            blocked: false,
            began: None,
            wrote: false,
            worked: false,
        }
    }

    /// Goes on with another script, outside any transaction.
    pub fn enter(self, phase: Phase, script: &'a [Statement]) -> Self {
        Self { phase, script, stored_result: None, began: None, ..self }
    }

    /// The index of its next statement in the handler, if it is running the handler.
    pub fn place(&self, design: &Design) -> Option<usize> {
        (self.phase == Phase::Handling).then(|| design.handler.len() - self.script.len())
    }

    /// The message that its effects are counted for. A changed payload counts as a repeat of the
    /// first message, unless the schema lets it overwrite that.
    pub fn counts_for(&self, design: &Design) -> Message {
        match self.message {
            Message::Changed if design.on_mismatch != Some(Mismatch::Overwrite) => Message::First,
            message => message,
        }
    }

    /// The parameters for `statement`. This moves the clock on by one tick.
    pub fn arguments(
        &mut self,
        statement: &Statement,
        design: &Design,
        keys: &Keys,
        clock: &mut TrialClock,
    ) -> Arguments {
        let is_other = self.message == Message::WithOtherKey;
        let key = match design.key_origin {
            KeyOrigin::Delivery => id(self.attempt),
            _ => keys[usize::from(is_other)].clone(),
        };
        let differs = self.message == Message::Changed
            || is_other && design.key_origin != KeyOrigin::Elsewhere;
        let payload = if differs { format!("payload {key}") } else { "payload".into() };

        let now = clock.tick();
        let times = Times { transaction: self.began.unwrap_or(now), statement: now };
        if statement.begins_transaction() {
            self.began = Some(times.transaction);
        } else if statement.ends_transaction() {
            self.began = None;
        }
        Arguments {
            scope: id(1 + u32::from(self.message == Message::InOtherScope)),
            key,
            hash: blake3::hash(payload.as_bytes()).to_string(),
            attempt: id(self.attempt),
            now: clock.seconds(),
            clock: design.statements().any(|it| it.reads_database_clock).then_some(times),
        }
    }
}
