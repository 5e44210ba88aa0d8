//! Names the cause of a failure in the commons' own words, but only where its schedule shows one.

use hyper::header::HeaderName;
use itertools::Itertools;

use super::call::Purpose;
use super::plan::{Counter, Plan};
use super::template;
use super::trace::{Event, What};
use super::wire::http::Hit;
use crate::trial::moves::Message;
use crate::trial::report::{Cause, Report, Scenario, Verdict};

/// A failing schedule that has just been played.
pub struct Evidence<'a> {
    pub plan: &'a Plan,
    /// How many steps an undisturbed delivery takes.
    pub steps: usize,
    pub report: &'a Report,
    pub failure: &'a Scenario,
    pub trace: &'a [Event],
    pub hits: &'a [Hit],
}

fn cause(word: &'static str, why: impl Into<String>) -> Option<Cause> {
    Some(Cause { word, why: why.into() })
}

fn is_write(event: &&Event) -> bool {
    matches!(event.what, What::Call { purpose: Purpose::Write, .. })
}

impl Evidence<'_> {
    pub fn cause(&self) -> Option<Cause> {
        match self.failure.verdict? {
            Verdict::Duplicated => self.unstable_key().or_else(|| self.repeated()),
            Verdict::Lost => self.lost(),
            Verdict::Stuck => self.wrote_before_the_trouble().then(|| {
                let why = "what the first attempt had stored still turned the last retry away";
                cause("record-before-effect", why)
            })?,
            Verdict::Once | Verdict::AsPromised => None,
        }
    }

    fn unstable_key(&self) -> Option<Cause> {
        for (index, effect) in self.plan.effects.iter().enumerate() {
            let hits =
                self.hits.iter().filter(|hit| (hit.effect, hit.message) == (index, Message::First));
            if let Counter::Requests { key_header: Some(header), .. } = &effect.counter
                && hits.filter_map(|hit| hit.key.as_ref()).unique().count() > 1
            {
                let header = as_written(header);
                return cause(
                    "unstable-key",
                    format!("the two requests carried different {header} values"),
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

    /// A cause says why the guard failed, so there is none if a plain repeat gets through.
    fn repeated(&self) -> Option<Cause> {
        let duplicates = |name| {
            self.report
                .scenarios
                .iter()
                .any(|it| it.name == name && it.verdict == Some(Verdict::Duplicated))
        };
        if duplicates("repeat") || self.failure.name == "another key" {
            return None;
        }
        let by_first =
            |event: &&Event| event.attempt == 1 && matches!(event.what, What::Call { .. });
        let expiry =
            self.trace.iter().position(|it| matches!(it.what, What::TimePassed { expired: true }));
        let was_finished =
            |at: usize| self.trace[..at].iter().filter(by_first).count() >= self.steps;
        // With a single write, the record and the work cannot have been parted.
        let writes = self.trace.iter().filter(by_first).filter(is_write).count();
        if writes == 1 && expiry.is_some_and(was_finished) {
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
            self.trace.iter().position(|it| matches!(it.what, What::TimePassed { .. }));
        if let Some(at) = time_passed.filter(|_| !duplicates("race")) {
            let why =
                "what kept B out lapsed while A was stalled, and nothing stopped A when it woke";
            return self.trace[..at]
                .iter()
                .any(|it| is_write(&it))
                .then(|| cause("lease-expiry", why))?;
        }
        let reads = self.trace.iter().filter_map(|event| match &event.what {
            What::Call { purpose: Purpose::Read, shape, outcome, .. } => {
                Some((shape, outcome, event))
            }
            _ => None,
        });
        let shared = reads.tuple_combinations().filter(|(one, other)| {
            (one.0, one.1) == (other.0, other.1) && one.2.worker != other.2.worker
        });
        match shared.last().and_then(|(one, _)| self.failure.schedule.get(one.2.line)?.sql.as_ref())
        {
            Some(read) => cause(
                "check-then-act",
                format!(
                    "both workers got the same answer to a check before either had recorded the work ({read})"
                ),
            ),
            None => cause(
                "check-then-act",
                "a repeat that comes afterwards is stopped, but both workers got past that check before either had recorded the work",
            ),
        }
    }

    fn lost(&self) -> Option<Cause> {
        if self.failure.name == "another key" {
            return cause(
                "key-collision",
                "the second message had a key of its own, and was taken for a repeat of the first",
            );
        }
        let ack = self.trace.iter().find(|event| matches!(event.what, What::Acknowledgement))?;
        let trouble = self.trouble()?;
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

    /// The failed call, lost reply or crash.
    fn trouble(&self) -> Option<&Event> {
        self.trace.iter().find(|event| matches!(event.what, What::Fault | What::Crash))
    }

    fn wrote_before_the_trouble(&self) -> bool {
        self.trouble().is_some_and(|trouble| {
            self.trace.iter().filter(is_write).any(|it| it.line <= trouble.line)
        })
    }
}

/// A header's name as people write it, such as `Idempotency-Key`.
pub fn as_written(header: &HeaderName) -> String {
    let capitalised = |word: &str| {
        let (first, rest) = word.split_at(word.len().min(1));
        first.to_ascii_uppercase() + rest
    };
    header.as_str().split('-').map(capitalised).join("-")
}
