//! Writes what the workers did into the transcript.

use itertools::Itertools;

use super::Rig;
use super::attempt::Flight;
use crate::record::visible::visible;
use crate::trial::live::board::Answer;
use crate::trial::live::call::{Call, Outcome};
use crate::trial::live::trace::What;
use crate::trial::moves::{Fault, Message, Worker};

/// Characters of one call. An ORM's list of columns can be far longer.
const MAX_SHOWN: usize = 500;

impl Rig<'_> {
    /// Writes down a released call's outcome.
    pub(super) fn land(&mut self, worker: Worker, outcome: Outcome) {
        let Some(attempt) = &mut self.attempts[worker] else { return };
        let Some(Flight { id, service, call, fault, shown_as_blocked, .. }) = attempt.flight.take()
        else {
            return;
        };
        let asked = (call.shape.clone(), outcome.clone());
        let usual = self.pace.steps.iter().filter(|shape| **shape == call.shape).count().max(1);
        let again = attempt.recent.iter().filter(|earlier| **earlier == asked).count();
        attempt.recent.push(asked);
        attempt.taken.push(call.shape.clone());
        attempt.doomed = fault == Some(Fault::Unheard);
        if fault.is_some() {
            attempt.recent.clear();
        } else if again >= usual && attempt.abandoned.is_some() && !shown_as_blocked {
            // It polls, and has been shown to.
            return;
        }

        let trouble = match fault {
            Some(Fault::Refused) if outcome.is_some() => Some("does not happen"),
            Some(Fault::Refused) => Some("does not happen: the connection drops"),
            Some(Fault::ReplyLost) => Some("happens, but the reply is lost"),
            Some(Fault::Unheard) | None => None,
        };
        let unblocked = shown_as_blocked.then_some("unblocked");
        let note = [unblocked, outcome.as_deref(), trouble].into_iter().flatten().join(": ");
        let shown = (!shown_as_blocked).then(|| self.shown(service, &call));
        let line = self.transcript.show(
            worker,
            shown.as_deref(),
            Some(note.as_str()).filter(|it| !it.is_empty()),
        );
        if fault != Some(Fault::Refused) {
            self.record(
                worker,
                line,
                What::Call { id, service, purpose: call.purpose, shape: call.shape, outcome },
            );
        }
        if trouble.is_some() {
            self.record(worker, line, What::Fault);
        }
    }

    pub(super) fn hear(&mut self, worker: Worker, Answer { acknowledged, words, body }: Answer) {
        let Some(attempt) = &mut self.attempts[worker] else { return };
        attempt.answered = true;
        let message = attempt.message;
        if acknowledged {
            self.transcript.acknowledge(worker, message, &format!("{words}: acknowledged"));
            self.transcript.keep_answer(message, body);
            self.record(worker, self.transcript.steps.len() - 1, What::Acknowledgement);
        } else {
            self.transcript.refuse(worker, message, &words);
        }
        if self.pace.answers_after.is_none() {
            self.let_go(worker);
        }
    }

    /// A call as the report quotes it: on one line, with no secret and no random key.
    pub(super) fn shown(&self, service: usize, call: &Call) -> String {
        let mut text = self.secrets.hide(&call.text);
        for (message, key) in &self.troupe.setting.board.state().keys {
            text = key.unfill(&text, if *message == Message::First { "" } else { "next " });
        }
        let text = visible(&text.split_whitespace().join(" ")).chars().collect_vec();
        let text = match text.len().checked_sub(MAX_SHOWN) {
            Some(over) => {
                [&text[..MAX_SHOWN / 3], &[' ', '…', ' '], &text[MAX_SHOWN / 3 + over..]].concat()
            }
            None => text,
        };
        format!("{}: {}", self.plan.services[service].name, String::from_iter(text))
    }
}
