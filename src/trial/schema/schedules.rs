//! The families of schedules that a schema's scenarios are made of.

use std::collections::VecDeque;

use itertools::Itertools;

use super::runner::Runner;
use crate::trial::error::TrialError;
use crate::trial::moves::Move::{self, CrashA, Faulty, Run, Steps, Wait};
use crate::trial::moves::Worker::{self, A, B};
use crate::trial::moves::{Fault, Pause};
use crate::trial::scenarios::{DUPLICATE, Trial};

/// Enough for every interleaving of two six-statement handlers, of which there are 462.
const MAX_INTERLEAVINGS: usize = 500;

impl Trial<'_, Runner<'_>> {
    /// Plays the interleavings of two deliveries. Which moves are possible depends on who blocks
    /// and who loses a gate, so they are discovered by playing. Each play follows an opening, which
    /// is a list of turns, and then stays with one worker for as long as it can. Each switch that
    /// it could have made becomes a new opening. So schedules with fewer switches are played first.
    pub fn race(&mut self) -> Result<(), TrialError> {
        // The workers are alike, so those in which B moves first would be mirror images.
        let mut openings = VecDeque::from([vec![A]]);
        let mut played = 0;
        while let Some(opening) = openings.pop_front() {
            if played == MAX_INTERLEAVINGS {
                self.report.notes.push(format!(
                    "The race covers only the {MAX_INTERLEAVINGS} interleavings with fewest switches."
                ));
                break;
            }
            played += 1;
            let turns = self.play(&follow(&opening))?.turns;
            for (index, turn) in turns.iter().enumerate().skip(opening.len()) {
                if turn.contested && openings.len() < MAX_INTERLEAVINGS {
                    let so_far = turns[..index].iter().map(|earlier| earlier.worker);
                    let switched = so_far.chain([turn.worker.other()]).collect();
                    openings.push_back(switched);
                }
            }
        }
        Ok(())
    }

    /// A takes each of these numbers of steps, time passes, B runs, and A wakes.
    pub fn stall(
        &mut self,
        after: impl IntoIterator<Item = usize>,
        pause: Pause,
    ) -> Result<(), TrialError> {
        for steps in after {
            self.play(&[Steps(A, steps), Wait(pause), DUPLICATE, Run(B), Move::Insist])?;
        }
        Ok(())
    }

    /// One schedule for each step: the step happens, A crashes before it gets the reply, and the
    /// moves in `then` follow.
    pub fn crash_after_each_step(&mut self, then: &[Move]) -> Result<(), TrialError> {
        for before in 0..self.steps {
            self.play(&[&[Steps(A, before), Faulty(Fault::Unheard), CrashA], then].concat())?;
        }
        Ok(())
    }

    /// After `opening`, B runs and A crashes. Returns how many steps B got to take before that.
    pub fn race_and_crash(&mut self, opening: &[Move]) -> Result<usize, TrialError> {
        let played = self.play(&[opening, &[DUPLICATE, Run(B), CrashA]].concat())?;
        Ok(played.taken[opening.len() + 1])
    }
}

/// Both workers get the message and take these turns. Whoever moved last goes on.
fn follow(opening: &[Worker]) -> Vec<Move> {
    let turns = opening.iter().dedup_with_count().map(|(count, &worker)| Steps(worker, count));
    let last = opening.last().map(|&worker| Run(worker));
    [DUPLICATE].into_iter().chain(turns).chain(last).collect()
}
