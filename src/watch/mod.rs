//! Tells someone of a commons' events, at least once each.
//!
//! The place in the log is saved only after an event is delivered, so a crash repeats an event and
//! never loses one. The repeat has the same id. An event that cannot be delivered is set aside in
//! the same write that moves past it, and is tried again for as long as it takes.
//!
//! Only an event's index is kept. Before each further attempt the commons is asked again, so a
//! dispute that was withdrawn meanwhile is not reported, nor is text that was taken down.

mod alert;
mod format;
mod hook;
mod place;
mod quote;

use std::collections::HashMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

pub use self::alert::Alert;
pub use self::format::Format;
pub use self::hook::Hook;
pub use self::place::{Place, Subscription};
use crate::client::site::Prover;
use crate::client::{self, Client};
use crate::log::LogKey;
use crate::wire::Event;

/// If delivering a page of events takes longer than this, the rest is fetched again, since it may
/// have changed.
const FRESH_FOR: Duration = Duration::from_secs(5);
const LONG_POLL: Duration = Duration::from_secs(25);
/// The shortest time between rounds, so that a busy commons is asked about many entries at once.
const SHORTEST_ROUND: Duration = Duration::from_millis(250);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const FIRST_RETRY_WHEN_SET_ASIDE: Duration = Duration::from_secs(1);
const LONGEST_WAIT_FOR_THE_COMMONS: Duration = Duration::from_secs(30);
const LONGEST_WAIT_FOR_THE_RECEIVER: Duration = Duration::from_secs(300);

#[derive(Debug, thiserror::Error)]
pub enum WatchError {
    #[error(transparent)]
    Client(#[from] client::Error),
    #[error("{0}")]
    Place(String),
    #[error("{0}. The place is saved, so the next run begins with that event")]
    Closed(String),
}

/// Why an alert did not arrive.
pub enum Undelivered {
    /// The receiver is down, slow or busy, and may have asked for a pause.
    Failed { why: String, pause: Duration },
    /// It answered that it will not take this request.
    Refused(String),
    /// The receiver has gone for good, as after a 410 or a closed pipe.
    Closed(String),
}

pub type Deliver<'a> = &'a dyn Fn(&Alert) -> Result<(), Undelivered>;

pub struct Watch<'a> {
    client: Client,
    /// The parameters of `GET /api/events`.
    interest: &'a [(&'a str, String)],
    place: Place,
    has_begun: bool,
    deliver: Deliver<'a>,
    /// How often to retry a delivery before its event is set aside.
    retries: usize,
    /// When each event that was set aside is next tried. One that is not here is due.
    next_attempts: HashMap<u64, (Instant, ExponentialBackoff)>,
}

/// One checkpoint of the log, against which events are checked.
struct Round<'a> {
    key: &'a LogKey,
    prover: Prover<'a>,
}

impl<'a> Watch<'a> {
    pub fn new(
        client: Client,
        interest: &'a [(&'a str, String)],
        place: Place,
        deliver: Deliver<'a>,
        retries: usize,
    ) -> Self {
        Self {
            client,
            interest,
            place,
            has_begun: false,
            deliver,
            retries,
            next_attempts: HashMap::new(),
        }
    }

    /// Catches up, and returns how many events are still set aside.
    pub fn once(mut self) -> Result<usize, WatchError> {
        self.catch_up()?;
        Ok(self.place.aside().count())
    }

    /// Watches until an error that waiting would not fix. While the commons is down, it keeps
    /// trying.
    pub fn forever(mut self) -> WatchError {
        self.client = self.client.with_retries(0);
        let mut outage = None;
        loop {
            let began = Instant::now();
            match self.catch_up().and_then(|()| self.await_more()) {
                Ok(()) => sleep(SHORTEST_ROUND.saturating_sub(began.elapsed())),
                Err(WatchError::Client(error @ client::Error::Unreachable { retry_after, .. })) => {
                    let waits = outage
                        .get_or_insert_with(|| backoff(FIRST_RETRY, LONGEST_WAIT_FOR_THE_COMMONS));
                    let asked = retry_after.unwrap_or_default().min(LONGEST_WAIT_FOR_THE_COMMONS);
                    self.pause(&error.to_string(), asked + waits.next().unwrap_or_default());
                    continue;
                }
                Err(error) => return error,
            }
            outage = None;
        }
    }

    fn catch_up(&mut self) -> Result<(), WatchError> {
        let (key, checkpoint) = self.client.checkpoint()?;
        let (site, size) = (self.client.site(), checkpoint.size());
        if !self.has_begun {
            // Ask for an empty range, so that a faulty filter is refused now, and not when the
            // first entry comes.
            self.client.events(size..size, self.interest)?;
            let where_from = self.place.begin(&checkpoint)?;
            self.client.notice(&where_from);
            self.has_begun = true;
        }
        self.place.follow(&site, &key, &checkpoint)?;
        let round = Round { key: &key, prover: Prover::new(&site, &checkpoint) };
        self.retry_those_set_aside(&round)?;
        while self.place.next() < size {
            let page = self.client.events(self.place.next()..size, self.interest)?;
            self.report(page.events, page.next, &round)?;
        }
        Ok(())
    }

    /// Delivers the events, and moves the place to `end`. It stops early once the page is older
    /// than `FRESH_FOR`.
    fn report(&mut self, events: Vec<Event>, end: u64, round: &Round) -> Result<(), WatchError> {
        let asked = Instant::now();
        for event in events {
            let index = event.entry.index;
            if self.try_to_deliver(event, self.retries, round)? {
                self.place.advance(index + 1)?;
            } else {
                self.place.set_aside(index)?;
                self.schedule(index);
            }
            if asked.elapsed() > FRESH_FOR {
                return Ok(());
            }
        }
        self.place.advance(end)
    }

    fn retry_those_set_aside(&mut self, round: &Round) -> Result<(), WatchError> {
        let is_due =
            |index: &u64| self.next_attempts.get(index).is_none_or(|it| it.0 <= Instant::now());
        for index in self.place.aside().filter(is_due).collect::<Vec<_>>() {
            let event = self.ask_again(index)?;
            if event.map_or(Ok(true), |event| self.try_to_deliver(event, 0, round))? {
                self.place.settle(index)?;
                self.next_attempts.remove(&index);
            } else {
                self.schedule(index);
            }
        }
        Ok(())
    }

    /// Returns true if the event was delivered or no longer counts, and false if it should be set
    /// aside.
    fn try_to_deliver(
        &self,
        mut event: Event,
        retries: usize,
        round: &Round,
    ) -> Result<bool, WatchError> {
        let index = event.entry.index;
        let mut waits = backoff(FIRST_RETRY, LONGEST_WAIT_FOR_THE_RECEIVER).take(retries);
        loop {
            let checked = self.client.check_event(event, &round.prover)?;
            let alert = Alert::new(&checked, round.key, self.client.server());
            let (why, pause, wait) = match (self.deliver)(&alert) {
                Ok(()) => return Ok(true),
                Err(Undelivered::Closed(why)) => return Err(WatchError::Closed(why)),
                Err(Undelivered::Refused(why)) => (why, Duration::ZERO, None),
                Err(Undelivered::Failed { why, pause }) => (why, pause, waits.next()),
            };
            let (why, pause) =
                (format!("entry {index}: {why}"), pause.min(LONGEST_WAIT_FOR_THE_RECEIVER));
            let Some(wait) = wait else {
                self.client.notice(&format!("{why}; set aside, to be tried again"));
                // The pause that the receiver asked for applies to the next event too.
                sleep(pause);
                return Ok(false);
            };
            self.pause(&why, pause + wait);
            match self.ask_again(index)? {
                Some(again) => event = again,
                None => return Ok(true),
            }
        }
    }

    fn ask_again(&self, index: u64) -> Result<Option<Event>, WatchError> {
        let event = self.client.events(index..index + 1, self.interest)?.events.pop();
        if event.is_none() {
            self.client.notice(&format!("entry {index} no longer counts, so it is not reported"));
        }
        Ok(event)
    }

    fn schedule(&mut self, index: u64) {
        let first =
            || (Instant::now(), backoff(FIRST_RETRY_WHEN_SET_ASIDE, LONGEST_WAIT_FOR_THE_RECEIVER));
        let (due, waits) = self.next_attempts.entry(index).or_insert_with(first);
        *due = Instant::now() + waits.next().unwrap_or_default();
    }

    fn await_more(&self) -> Result<(), WatchError> {
        let due = self
            .next_attempts
            .values()
            .map(|(due, _)| due.saturating_duration_since(Instant::now()));
        Ok(self.client.await_entry(self.place.next(), due.fold(LONG_POLL, Duration::min))?)
    }

    fn pause(&self, why: &str, wait: Duration) {
        self.client.notice(&format!("{why}; trying again in {:.1} s", wait.as_secs_f64()));
        sleep(wait);
    }
}

/// Doubles, with jitter, and never ends.
fn backoff(first: Duration, longest: Duration) -> ExponentialBackoff {
    let waits = ExponentialBuilder::new().with_jitter().without_max_times();
    waits.with_min_delay(first).with_max_delay(longest).build()
}
