//! The interface between the scenarios and whatever is on trial: deliver, step, crash, pass time,
//! count.

use super::error::TrialError;
use super::moves::{Fault, Message, Pause, Worker};
use super::transcript::{Counted, Transcript};

/// Two workers that move only when they are told to.
pub trait Stage {
    /// Begins a schedule, with idle workers and an empty transcript.
    fn open(&mut self) -> Result<(), TrialError>;

    /// Hands a message to an idle worker, which gets as far as its first step.
    fn deliver(&mut self, worker: Worker, message: Message) -> Result<(), TrialError>;

    /// Lets the worker's relay or consumer look for a job, and get as far as its first step.
    fn poll(&mut self, _: Worker) -> Result<(), TrialError> {
        Ok(())
    }

    /// False while the worker is idle, or waits for the other.
    fn can_step(&self, worker: Worker) -> bool;

    /// Returns once each worker is ready for its next step, has answered, or is blocked.
    fn step(&mut self, worker: Worker, fault: Option<Fault>) -> Result<(), TrialError>;

    /// Like a step with this fault, but each retry of the call fails in the same way.
    fn keep_failing(&mut self, worker: Worker, fault: Fault) -> Result<(), TrialError> {
        self.step(worker, Some(fault))
    }

    /// Holds the worker's next call until nothing else can run. Its other calls go ahead.
    fn hold_back(&mut self, _: Worker) -> Result<(), TrialError> {
        Ok(())
    }

    /// One step of each worker, in an order that is left to chance where the stage can do that.
    fn step_together(&mut self) -> Result<(), TrialError> {
        for worker in Worker::BOTH {
            if self.can_step(worker) {
                self.step(worker, None)?;
            }
        }
        Ok(())
    }

    /// Returns once whatever the worker held has been freed.
    fn crash(&mut self, worker: Worker) -> Result<(), TrialError>;

    /// A worker that has a message stands still meanwhile, until its next step.
    fn pass_time(&mut self, pause: Pause) -> Result<(), TrialError>;

    /// Whether a lease might still expire if more time passed.
    fn has_longer_leases(&self) -> bool {
        false
    }

    /// Whether the worker has finished with its message, if it had one.
    fn is_idle(&self, worker: Worker) -> bool;

    /// Called when neither worker can step. Waits a last time for a blocked worker, and returns
    /// whether it can now go on.
    fn wait_for_blocked(&mut self) -> Result<bool, TrialError> {
        Ok(false)
    }

    /// How often each effect happened for each of these messages. It ends the schedule.
    fn count(&mut self, messages: &[Message]) -> Result<Vec<Vec<Counted>>, TrialError>;

    fn transcript(&mut self) -> &mut Transcript;
}
