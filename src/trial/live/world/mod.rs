//! Everything outside the scheduler that a live trial touches: processes, services and the clock.
//! [`real`] does the I/O. The tests have a simulated one.

mod actor;
mod keys;
mod output;
pub mod real;
mod request;

use std::collections::BTreeSet;
use std::time::Duration;

use super::egress::refused::Refusal;
use super::scheduler::{ActorId, CallId, Command, Event, Role};
use super::service::Aged;
use super::service::http::Hit;
use super::suggest::Table;
use crate::trial::error::TrialError;
use crate::trial::moves::Message;

pub trait World {
    /// Since the trial began.
    fn now(&self) -> Duration;

    /// The next event, or a tick if none comes in time. It fails once the trial has been
    /// interrupted or is out of time.
    fn next_event(&mut self, within: Duration) -> Result<Event, TrialError>;

    /// Any answer comes as an event.
    fn perform(&mut self, command: Command) -> Result<(), TrialError>;

    /// From now on messages have new keys, and whatever comes for the old ones is not counted.
    fn begin_schedule(&mut self) -> Result<(), TrialError>;

    /// Lets each service see the tables that the program has made.
    fn inspect(&mut self) -> Result<(), TrialError>;

    fn start(&mut self, role: Role) -> Result<ActorId, TrialError>;

    /// Runs `message.prepare`, unless this schedule has done so for the message.
    fn prepare(&mut self, _: Message) -> Result<(), TrialError> {
        Ok(())
    }

    /// Sends a message to a server. Its answer comes as an event.
    fn send(&mut self, server: ActorId, message: Message) -> Result<(), TrialError>;

    /// Returns once all its processes are dead, and the services have dropped its sessions.
    fn kill(&mut self, actor: ActorId) -> Result<(), TrialError>;

    /// Moves stored times back, and runs the plan's `advance`.
    fn age(&mut self, by: Duration) -> Result<Aged, TrialError>;

    /// How often the effect at this place in the plan has happened for a message.
    fn count(&mut self, message: Message, effect: usize) -> Result<Count, TrialError>;

    /// The tables in these places, and their rows for the first message's key.
    fn tables(&mut self, _written: &BTreeSet<String>) -> Result<Vec<Table>, TrialError> {
        Ok(Vec::new())
    }

    /// The end of what the actor has printed since this was last called, even if it is dead.
    fn take_output(&mut self, actor: ActorId) -> String;

    /// Hides the plan's secrets. That must come before a text is cut short, or half of one would stay.
    fn hide(&self, text: &str) -> String {
        text.into()
    }

    /// This schedule's HTTP requests that were effects.
    fn hits(&self) -> Vec<Hit> {
        Vec::new()
    }

    /// The hosts whose calls have been refused.
    fn refusals(&self) -> Vec<Refusal> {
        Vec::new()
    }

    /// The effects whose replies cannot tell a repeat from new work.
    fn uncountable(&self) -> Vec<usize> {
        Vec::new()
    }
}

pub struct Count {
    pub times: usize,
    /// The calls that were the effect, if they are known one by one.
    pub calls: Option<Vec<CallId>>,
}
