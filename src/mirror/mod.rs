//! Follows another commons. An entry is stored only once it is proved to be in a checkpoint that
//! the origin signed and that extends all that is here. A mirror signs nothing.
//!
//! It keeps no state of its own: each round starts from the journal, so a crash at either end
//! costs only a repeated request.

mod round;

use std::sync::Arc;
use std::time::{Duration, Instant};

use self::round::{Halt, Round};
use crate::client::Error;
use crate::client::http::{Http, if_served};
use crate::client::site::Site;
use crate::commons::Commons;
use crate::identity::Key;
use crate::log::{LogKey, SignedPolicy, Time};
use crate::record::visible::visible;
use crate::server::Following;

/// The pause after a round that failed. It doubles while rounds keep failing.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const LONG_POLL_SECONDS: u64 = 25;

/// For a new mirror: fetches the origin's log key and policy. The key is then pinned in the
/// journal's header.
pub fn fetch_key_and_policy(mut origin: Http) -> Result<(LogKey, Option<SignedPolicy>), Error> {
    origin.notify = Arc::new(|trouble| {
        tracing::warn!(trouble = %visible(trouble), "a new mirror cannot start without its origin");
    });
    let site = Site::Remote(origin);
    let key = site.log_key()?;
    site.checkpoint(&key)?;
    site.policy(&key).map(|policy| (key, policy))
}

/// Starts the thread that follows. Any `moderators` take the place of those in the policy.
pub fn follow(
    commons: Arc<Commons>,
    mut origin: Http,
    moderators: Vec<Key>,
) -> Result<Arc<Following>, Error> {
    origin.retries = 0;
    let folder = commons.data_folder().to_owned();
    let following = Arc::new(Following::default());
    let mirror =
        Mirror { commons, origin, moderators, following: following.clone(), trouble: None };
    let thread = std::thread::Builder::new().name("mirror".into());
    thread.spawn(move || mirror.run()).map(|_| following).map_err(Error::at(&folder))
}

struct Mirror {
    commons: Arc<Commons>,
    origin: Http,
    moderators: Vec<Key>,
    following: Arc<Following>,
    /// The last thing logged, so that lasting trouble is logged once.
    trouble: Option<String>,
}

impl Mirror {
    fn run(mut self) {
        let mut pause = FIRST_PAUSE;
        loop {
            let (size, began) = (self.commons.size(), Instant::now());
            let mut asked = Duration::ZERO;
            let as_of = Time::now();
            match Round::run(&self.commons, &self.origin, &self.moderators) {
                Ok(()) => {
                    self.following.caught_up(as_of);
                    self.await_more();
                }
                Err(Halt::Forked(why)) => return self.alarm(format!("Stopped following: {why}")),
                // A mirror is meant to keep serving while its origin is down, so this raises no
                // alarm.
                Err(Halt::Origin(error @ Error::Unreachable { retry_after, .. })) => {
                    asked = retry_after.unwrap_or_default().min(6 * LONGEST_PAUSE);
                    self.note(error.to_string());
                }
                // Keep trying, since a faulty proxy or cache can cause this as well as a dishonest
                // origin.
                Err(halt @ (Halt::Origin(_) | Halt::Shorter(_))) => {
                    self.alarm(format!("Refusing to follow: {halt}"));
                }
                Err(Halt::Store(error)) => self.note(error.to_string()),
            }
            if self.commons.size() > size || began.elapsed() > LONGEST_PAUSE {
                pause = FIRST_PAUSE;
            } else if self.trouble.is_some() {
                std::thread::sleep(pause + asked);
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
        }
    }

    /// Returns when the origin may have something new.
    fn await_more(&mut self) {
        self.commons.metrics().mirror_following.set(1);
        if self.trouble.take().is_some() {
            tracing::info!("following again");
        }
        let (size, began) = (self.commons.size(), Instant::now());
        let poll = format!("api/entries?from={size}&limit=1&wait={LONG_POLL_SECONDS}");
        // Always wait a little: a static copy has no long poll, and an origin may answer at once
        // with nothing.
        let shortest_wait = match if_served(self.origin.get(&poll)) {
            Ok(None) => LONGEST_PAUSE,
            _ => FIRST_PAUSE,
        };
        std::thread::sleep(shortest_wait.saturating_sub(began.elapsed()));
    }

    fn alarm(&mut self, why: String) {
        self.following.raise_alarm(visible(&why).into_owned());
        self.note(why);
    }

    fn note(&mut self, trouble: String) {
        self.following.interrupted();
        self.commons.metrics().mirror_following.set(0);
        if self.trouble.as_ref() != Some(&trouble) {
            tracing::warn!(trouble = %visible(&trouble), "not following the origin");
        }
        self.trouble = Some(trouble);
    }
}
