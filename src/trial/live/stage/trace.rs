//! Writes down all that the scheduler hears and says, a line of JSON for each event.

use std::io::Write;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::trial::live::scheduler::{Command, Event, Scheduler, Status};
use crate::trial::moves::Worker;

pub struct Trace(pub Box<dyn Write>);

#[derive(Serialize, Deserialize)]
pub struct TraceLine {
    pub microseconds: u64,
    pub event: Event,
    pub commands: Vec<Command>,
    /// A's and B's, afterwards.
    pub statuses: [Option<Status>; 2],
}

impl Trace {
    /// Has the scheduler handle the event. A tick that changes nothing is left out.
    pub fn record(
        &mut self,
        scheduler: &mut Scheduler,
        now: Duration,
        event: Event,
    ) -> Vec<Command> {
        let statuses = |scheduler: &Scheduler| Worker::BOTH.map(|worker| scheduler.status(worker));
        let (before, microseconds) = (statuses(scheduler), now.as_micros() as u64);
        let commands = scheduler.handle(Duration::from_micros(microseconds), event.clone());
        let line = TraceLine { microseconds, event, commands, statuses: statuses(scheduler) };
        if !matches!(line.event, Event::Tick)
            || !line.commands.is_empty()
            || line.statuses != before
        {
            // A trace is an aid, and a trial goes on without it.
            let _ = writeln!(self.0, "{}", serde_json::json!(line));
        }
        line.commands
    }
}
