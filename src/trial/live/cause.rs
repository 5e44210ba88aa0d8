//! Names the cause of a failure in the commons' own words, but only where its schedule shows one.

use itertools::Itertools;

use super::call::{KeyReuse, Purpose};
use super::plan::{Counter, Plan};
use super::scheduler::{Mark, MarkKind, Source, TakenStep, UsualStep};
use super::service::http::{Hit, as_written};
use super::template;
use crate::record::visible::shorten;
use crate::trial::moves::{Fault, Message};
use crate::trial::report::{Cause, Report, Scenario, Verdict};

/// A failing schedule that has just been played.
pub struct Evidence<'a> {
    pub plan: &'a Plan,
    pub report: &'a Report,
    pub failure: &'a Scenario,
    pub taken: &'a [TakenStep],
    pub marks: &'a [Mark],
    pub hits: &'a [Hit],
    /// B's steps in a plain repeat.
    pub repeat: &'a [TakenStep],
    /// The steps of an undisturbed job.
    pub job: &'a [UsualStep],
}

/// A cause, and the lines of the schedule that show it.
pub type Found = Option<(Cause, Vec<usize>)>;

fn cause(word: &'static str, why: impl Into<String>) -> Found {
    Some((Cause { word, why: why.into(), mended_by: None }, Vec::new()))
}

/// A cause that names a step, in brackets after `why`.
fn cause_at(word: &'static str, why: &str, step: &TakenStep) -> Found {
    let why = format!("{why} ({})", shorten(&step.call.brief, 120));
    Some((Cause { word, why, mended_by: None }, step.line.into_iter().collect()))
}

/// A cause of a job's loss, which the library's designs with this tag mend.
fn of_job(word: &'static str, why: &str, tag: &'static str) -> Found {
    Some((Cause { word, why: why.into(), mended_by: Some(tag) }, Vec::new()))
}

/// The failed call, lost reply or crash.
struct Trouble {
    line: usize,
    attempt: usize,
}

/// A message was lost although nothing disturbed it. It was taken for a repeat of the first if a
/// call that holds no key, and had gone through for the first, then turned it away.
pub fn of_undisturbed_loss(first: &[TakenStep], lost: &[TakenStep]) -> Found {
    let turned_away = lost.iter().find(|step| {
        let earlier = first.iter().find(|earlier| earlier.name == step.name);
        step.call.holds != super::scheduler::Holds::Key
            && earlier.is_some_and(|it| it.outcome != step.outcome)
    })?;
    cause_at(
        "key-collision",
        "a new message was turned away by a call that does not hold its key",
        turned_away,
    )
}

impl Evidence<'_> {
    pub fn cause(&self) -> Found {
        match self.failure.verdict? {
            Verdict::Duplicated if self.failure.name == "later" => cause(
                "missing-constraint",
                "the first message was applied again after the later one: no record of its id turned it away, \
                 and nothing compared their order",
            ),
            Verdict::Duplicated => {
                self.unstable_key().or_else(|| self.resent()).or_else(|| self.repeated())
            }
            Verdict::Lost => self.refused_key().or_else(|| self.lost()),
            Verdict::Stuck => self.refused_key().or_else(|| self.stuck()),
            Verdict::Once | Verdict::AsPromised => None,
        }
    }

    fn unstable_key(&self) -> Found {
        for (index, effect) in self.plan.effects.iter().enumerate() {
            let hits =
                self.hits.iter().filter(|hit| (hit.effect, hit.message) == (index, Message::First));
            if let Counter::Requests { key_header: Some(header), .. } = &effect.counter
                && hits.filter_map(|hit| hit.key.as_ref()).unique().count() > 1
            {
                return cause(
                    "unstable-key",
                    format!("the two requests carried different {} values", as_written(header)),
                );
            }
        }
        let varies = |text: &String| template::placeholders(text).any(|name| name == "attempt");
        let ids_differ = self.plan.sender.texts().into_iter().any(varies);
        (ids_differ && self.failure.name == "repeat").then(|| {
            cause(
                "unstable-key",
                "each delivery had an id of its own, and nothing else tied the second to the first",
            )
        })?
    }

    /// One attempt made the same write twice.
    fn resent(&self) -> Found {
        let is_lost =
            |step: &&TakenStep| matches!(step.fault, Some(Fault::ReplyLost | Fault::ErrorAfter));
        let lost = self.taken.iter().find(is_lost)?;
        let harm = self.failure.schedule.iter().position(|line| line.harm.is_some());
        let again = self.taken.iter().find(|step| {
            step.attempt == lost.attempt
                && step.name.shape == lost.name.shape
                && step.line > lost.line
                && step.line == harm
        })?;
        let why = "the client sent a write again after its reply was lost, and nothing let the service tell \
                   that it was a repeat";
        cause_at("missing-constraint", why, again)
    }

    /// The provider refused a key that it had seen with another request.
    fn refused_key(&self) -> Found {
        let refused = self
            .taken
            .iter()
            .find(|step| step.outcome.key_reuse == Some(KeyReuse::OtherRequest))?;
        match self.failure.name {
            "another key" => cause_at(
                "key-collision",
                "two different messages sent the provider one key",
                refused,
            ),
            _ => cause_at(
                "unstable-key",
                "a retry sent its key with other parameters, which the provider refuses",
                refused,
            ),
        }
    }

    fn duplicates(&self, scenario: &str) -> bool {
        self.report
            .scenarios
            .iter()
            .any(|it| it.name == scenario && it.verdict == Some(Verdict::Duplicated))
    }

    fn repeated(&self) -> Found {
        let has_twin = self.taken.iter().any(|step| step.source == Message::Twin.into());
        if self.duplicates("repeat") && has_twin {
            let why = "the work was done again: no record that the message and its twin both look at, and \
                       no unique constraint, holds their key";
            return cause("missing-constraint", why);
        }
        if self.duplicates("repeat") {
            let why = "a plain repeat was not turned away: no record that both workers share, and no unique \
                       constraint, holds the message's key";
            return cause("missing-constraint", why);
        }
        if self.failure.name == "another key" {
            return None;
        }
        let first = || self.taken.iter().filter(|step| step.attempt == 1);
        let expiry =
            self.marks.iter().find(|mark| mark.what == MarkKind::TimePassed { expired: true });
        // With a single write, a fault cannot have come between the record and the work.
        if let (Some(expiry), Ok(write)) =
            (expiry, first().filter(|step| step.is_durable).exactly_one())
            && first().all(|step| step.line < Some(expiry.line))
            && self.marks.iter().all(|mark| mark.what != MarkKind::Crash || write.fault.is_some())
            && first().all(|step| step.fault.is_none() || step.is_durable)
        {
            return cause(
                "short-retention",
                "the work was on record, but that record expired before the retry",
            );
        }
        if self.trouble().is_some() {
            return cause(
                "effect-before-record",
                "the work was done, but that was not on record when it was tried again",
            );
        }
        let time_passed =
            self.marks.iter().find(|mark| matches!(mark.what, MarkKind::TimePassed { .. }));
        if let Some(passed) = time_passed.filter(|_| !self.duplicates("race")) {
            let why =
                "what kept B out lapsed while A was stalled, and nothing stopped A when it woke";
            let has_claimed =
                self.taken.iter().any(|step| step.is_durable && step.line < Some(passed.line));
            return has_claimed.then(|| cause("lease-expiry", why))?;
        }
        match self.failed_check() {
            Some(read) => {
                let why = "both workers got past a check before either had recorded the work";
                let both = self
                    .taken
                    .iter()
                    .filter(|step| step.name == read.name)
                    .filter_map(|step| step.line);
                cause_at("check-then-act", why, read).map(|(cause, _)| (cause, both.collect()))
            }
            None => cause(
                "check-then-act",
                "a repeat that comes afterwards is stopped, but both workers got past that check before either \
                 had recorded the work",
            ),
        }
    }

    /// A check whose answer the other worker's later write would have changed. Of several, the one
    /// that found nothing, and at which a plain repeat is turned away.
    fn failed_check(&self) -> Option<&TakenStep> {
        let is_overtaken = |read: &&TakenStep| {
            let mut writes =
                self.taken.iter().filter(|it| it.worker != read.worker && it.is_durable);
            writes
                .any(|write| write.line > read.line && write.call.access.changes(&read.call.access))
        };
        let is_check = |step: &&TakenStep| {
            step.call.purpose == Purpose::Read || step.fault == Some(Fault::Slow)
        };
        let rank = |read: &&TakenStep| {
            let in_repeat = self.repeat.iter().rposition(|it| it.name == read.name);
            let differs = in_repeat.is_some_and(|place| self.repeat[place].outcome != read.outcome);
            (
                differs,
                read.outcome.found_nothing,
                read.holds_key,
                in_repeat,
                std::cmp::Reverse(read.line),
            )
        };
        self.taken.iter().filter(is_check).filter(is_overtaken).max_by_key(rank)
    }

    fn lost(&self) -> Found {
        if self.failure.name == "another key" {
            let why =
                "the second message had a key of its own, and was taken for a repeat of the first";
            return cause("key-collision", why);
        }
        if self.failure.name == "early job" {
            let why = "the job was taken before the delivery had committed what it needs, and was never run again";
            return of_job("other", why, "outbox");
        }
        if self.failure.name == "out of order" {
            return cause(
                "other",
                "a message that came while another was being handled was passed over",
            );
        }
        let trouble = self.trouble()?;
        if self.has_left_its_queue(&trouble) {
            let why = "the job had left its queue before its work was done, and the job was never run again";
            return of_job("early-ack", why, "leases");
        }
        if self
            .taken
            .iter()
            .any(|step| step.attempt == trouble.attempt && step.source == Source::Poll)
        {
            let why = "the job was taken, its work was not done, and the job was never run again";
            return of_job("record-before-effect", why, "leases");
        }
        let ack = self.marks.iter().find(|mark| mark.what == MarkKind::Acknowledgement)?;
        match (ack.attempt == trouble.attempt, ack.line < trouble.line) {
            (true, true) => {
                cause("early-ack", "the worker acknowledged before it had done the work")
            }
            (true, false) => {
                cause("early-ack", "the worker acknowledged although one of its calls had failed")
            }
            (false, true) => {
                cause("early-ack", "B acknowledged on the strength of work that A had only begun")
            }
            (false, false) => cause(
                "record-before-effect",
                "the first attempt left a record without doing the work, and the retry took that for done",
            ),
        }
    }

    /// Whether the job's last write to a queue that it waits on, which is its pop or its
    /// acknowledgement, came before the trouble.
    fn has_left_its_queue(&self, trouble: &Trouble) -> bool {
        let steps = || self.taken.iter().filter(|step| step.attempt == trouble.attempt);
        let queue =
            steps().find(|step| step.is_fetch && step.call.waits).map(|fetch| fetch.call.service);
        let last = self.job.iter().rfind(|step| step.is_durable && Some(step.service) == queue);
        steps().any(|step| {
            step.line < Some(trouble.line) && last.is_some_and(|last| last.name == step.name)
        })
    }

    fn stuck(&self) -> Found {
        let trouble = self.trouble()?;
        let has_written =
            self.taken.iter().any(|step| step.is_durable && step.line <= Some(trouble.line));
        has_written.then(|| {
            cause(
                "record-before-effect",
                "what the first attempt had stored still turned the last retry away",
            )
        })?
    }

    fn trouble(&self) -> Option<Trouble> {
        let failed = self.taken.iter().find(|step| step.fault.is_some_and(Fault::is_error));
        let failed =
            failed.and_then(|step| Some(Trouble { line: step.line?, attempt: step.attempt }));
        let crash =
            self.marks.iter().find(|mark| matches!(mark.what, MarkKind::Crash | MarkKind::Death));
        failed.or(crash.map(|mark| Trouble { line: mark.line, attempt: mark.attempt }))
    }
}
