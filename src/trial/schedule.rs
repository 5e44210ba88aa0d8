//! One schedule: moves that any stage can play, and a sender who retries.

use super::error::TrialError;
use super::moves::Worker::{self, A, B};
use super::moves::{Message, Move, Pause};
use super::stage::Stage;
use super::transcript::Judged;

const REDELIVERIES: u32 = 3;

pub struct Played {
    pub judged: Judged,
    /// How many steps each move took.
    pub taken: Vec<usize>,
    /// Every step that was taken before the redeliveries.
    pub turns: Vec<Turn>,
}

#[derive(Clone, Copy)]
pub struct Turn {
    pub worker: Worker,
    /// Whether the other worker could have moved instead.
    pub contested: bool,
}

/// Plays the moves, redelivers whatever was not acknowledged, and judges the result. An effect's
/// `promise` can excuse a failure only if `excusable`.
pub fn play(stage: &mut dyn Stage, moves: &[Move], excusable: bool) -> Result<Played, TrialError> {
    stage.open()?;
    if !matches!(moves.first(), Some(Move::Deliver(A, _))) {
        stage.deliver(A, Message::First)?;
    }
    let mut player = Player { stage, turns: Vec::new(), b_polls: false };
    let taken = moves.iter().map(|&next| player.make(next)).collect::<Result<_, _>>()?;
    player.finish()?;
    let turns = std::mem::take(&mut player.turns);
    let messages = player.stage.transcript().messages();
    // After a failed call, redeliver to A first, since it may have kept wrong state in memory.
    let survived = |next: &Move| matches!(next, Move::Faulty(fault) | Move::Lasting(fault) if fault.is_error());
    let first = if moves.iter().any(survived) { A } else { B };
    for &message in &messages {
        player.redeliver(message, first)?;
    }
    let counts = stage.count(&messages)?;
    let judged = std::mem::take(stage.transcript()).judge(&counts, excusable);
    Ok(Played { judged, taken, turns })
}

struct Player<'a> {
    stage: &'a mut dyn Stage,
    turns: Vec<Turn>,
    /// Whether B competes with A for a job, and not for the message.
    b_polls: bool,
}

impl Player<'_> {
    /// Returns how many steps it took.
    fn make(&mut self, next: Move) -> Result<usize, TrialError> {
        match next {
            Move::Steps(worker, count) => return self.advance(worker, count),
            Move::Run(worker) => return self.advance(worker, usize::MAX),
            Move::Deliver(worker, message) => {
                if let Some(words) = announcement(message) {
                    self.stage.transcript().note(worker, words);
                }
                self.stage.deliver(worker, message)?;
            }
            Move::Poll(worker) => {
                self.b_polls |= worker == B;
                self.stage.poll(worker)?;
            }
            Move::Together => self.stage.step_together()?,
            Move::Faulty(fault) if self.stage.can_step(A) => self.stage.step(A, Some(fault))?,
            Move::Lasting(fault) if self.stage.can_step(A) => self.stage.keep_failing(A, fault)?,
            Move::Faulty(_) | Move::Lasting(_) => {}
            Move::HoldBack => self.stage.hold_back(A)?,
            Move::Insist => self.insist()?,
            Move::CrashA => self.stage.crash(A)?,
            Move::Wait(pause) => {
                if self.stage.can_step(A) && !matches!(pause, Pause::Until(_)) {
                    self.stage.transcript().note(A, "stalls");
                }
                self.stage.pass_time(pause)?;
            }
        }
        Ok(0)
    }

    fn advance(&mut self, worker: Worker, most: usize) -> Result<usize, TrialError> {
        let mut taken = 0;
        while taken < most && self.stage.can_step(worker) {
            self.turns.push(Turn { worker, contested: self.stage.can_step(worker.other()) });
            self.stage.step(worker, None)?;
            taken += 1;
        }
        Ok(taken)
    }

    fn insist(&mut self) -> Result<(), TrialError> {
        for _ in 1..REDELIVERIES {
            let got_through =
                !self.b_polls && self.stage.transcript().is_acknowledged(Message::First);
            if got_through || !self.stage.has_longer_leases() {
                break;
            }
            self.stage.pass_time(Pause::Lease)?;
            match self.stage.is_idle(B) {
                true if self.b_polls => self.stage.poll(B)?,
                true => self.stage.deliver(B, Message::First)?,
                false => {}
            }
            self.advance(B, usize::MAX)?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<(), TrialError> {
        loop {
            let moved = self.advance(A, usize::MAX)? + self.advance(B, usize::MAX)?;
            if moved == 0 && !self.stage.wait_for_blocked()? {
                return Ok(());
            }
        }
    }

    fn redeliver(&mut self, message: Message, first: Worker) -> Result<(), TrialError> {
        for retry in 0..REDELIVERIES {
            if self.stage.transcript().is_acknowledged(message) {
                break;
            }
            self.stage.pass_time(Pause::Redelivery(retry))?;
            self.stage.deliver(if retry == 0 { first } else { B }, message)?;
            self.finish()?;
        }
        Ok(())
    }
}

fn announcement(message: Message) -> Option<&'static str> {
    match message {
        Message::First | Message::Twin | Message::Later => None,
        Message::InOtherScope => Some("gets another message: the same key in another scope"),
        Message::WithOtherKey => Some("gets another message: the next key"),
        Message::Changed => Some("gets the same key with a changed payload"),
    }
}
