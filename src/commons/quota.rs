//! Rate limits, kept by each server for itself. All but that of wrong tokens scale with one rate.

use std::fmt;
use std::hash::Hash;
use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use governor::DefaultKeyedRateLimiter;
use governor::clock::Clock;

use crate::identity::Key;
use crate::wire::{Code, Problem};

/// New entries a second for one author.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rate(f64);

impl FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let units = [("/s", 1.0), ("/m", 60.0), ("/h", 3_600.0), ("", 1.0)];
        let per_second = units.iter().find_map(|(unit, seconds)| {
            Some(text.strip_suffix(unit)?.parse::<f64>().ok()? / seconds)
        });
        let usable = per_second.filter(|rate| (0.000_1..=1_000_000.0).contains(rate));
        usable.map(Self).ok_or("give a rate such as 10, 10/s, 30/m or 100/h, or say off")
    }
}

/// Whom a request is counted against: an IPv4 address, or an IPv6 /64, which one subscriber has
/// whole. The server's own publishing has none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Address(Option<IpAddr>);

impl Address {
    pub const OWN: Self = Self(None);
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(IpAddr::V4(address)) => address.fmt(f),
            Some(IpAddr::V6(network)) => write!(f, "{network}/64"),
            None => f.write_str("this server"),
        }
    }
}

impl From<IpAddr> for Address {
    fn from(address: IpAddr) -> Self {
        Self(Some(match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        }))
    }
}

/// What an address may do only so often.
#[derive(Debug, Clone, Copy)]
pub enum Activity {
    Entry,
    NewIdentity,
    Search,
    Preview,
}

pub struct Quota {
    scaled: Option<Limiters>,
    /// Lifting the other limits, as for an import, does not invite guessing.
    wrong_tokens: Limiter<Address>,
}

struct Limiters {
    authors: Limiter<Key>,
    /// By [`Activity`].
    addresses: [Limiter<Address>; 4],
}

struct Limiter<K: Hash + Eq + Clone> {
    what: &'static str,
    buckets: DefaultKeyedRateLimiter<K>,
}

impl Quota {
    pub(super) fn new(rate: Option<Rate>) -> Self {
        let scaled = rate.map(|Rate(rate)| Limiters {
            authors: Limiter::new("new entries from this signer", rate, 100.0 * rate),
            addresses: [
                Limiter::new("new entries from this address", 5.0 * rate, 500.0 * rate),
                Limiter::new("new identities from this address", rate / 10.0, 30.0 * rate),
                Limiter::new("searches from this address", 5.0 * rate, 100.0 * rate),
                Limiter::new("previews from this address", 5.0 * rate, 100.0 * rate),
            ],
        });
        let wrong_tokens = Limiter::new("wrong tokens from this address", 1.0 / 6.0, 20.0);
        Self { scaled, wrong_tokens }
    }

    pub fn spend_wrong_token(&self, from: Address) -> Result<(), Problem> {
        self.wrong_tokens.spend(&from)
    }

    pub fn spend(&self, activity: Activity, from: Address) -> Result<(), Problem> {
        match &self.scaled {
            Some(limiters) if from != Address::OWN => {
                limiters.addresses[activity as usize].spend(&from)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn spend_entry(
        &self,
        author: Key,
        is_new: bool,
        from: Address,
    ) -> Result<(), Problem> {
        let Some(limiters) = self.scaled.as_ref().filter(|_| from != Address::OWN) else {
            return Ok(());
        };
        // The narrowest limit comes first, so that what it refuses costs the others nothing.
        if is_new {
            self.spend(Activity::NewIdentity, from)?;
        }
        limiters.authors.spend(&author)?;
        self.spend(Activity::Entry, from)
    }

    /// Forgets buckets that are full again.
    pub(super) fn tidy(&self) {
        self.wrong_tokens.buckets.retain_recent();
        if let Some(limiters) = &self.scaled {
            limiters.authors.buckets.retain_recent();
            limiters.addresses.iter().for_each(|limiter| limiter.buckets.retain_recent());
        }
    }
}

impl<K: Hash + Eq + Clone> Limiter<K> {
    fn new(what: &'static str, per_second: f64, burst: f64) -> Self {
        let quota = governor::Quota::with_period(Duration::from_secs_f64(1.0 / per_second))
            .expect("a rate is at most a few million a second")
            .allow_burst(NonZeroU32::new(burst.ceil() as u32).unwrap_or(NonZeroU32::MIN));
        Self { what, buckets: DefaultKeyedRateLimiter::keyed(quota) }
    }

    fn spend(&self, key: &K) -> Result<(), Problem> {
        self.buckets.check_key(key).map_err(|refusal| {
            let seconds = refusal.wait_time_from(self.buckets.clock().now()).as_secs() + 1;
            let detail = format!("Too many {}: try again in {seconds} s.", self.what);
            Problem::new(Code::RateLimited, detail).with_retry_after(seconds)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ipv6_network_is_one_address() {
        let address = |text: &str| Address::from(text.parse::<IpAddr>().unwrap());
        assert_eq!(address("2001:db8:0:1::1"), address("2001:db8:0:1:ffff::2"));
        assert_ne!(address("2001:db8:0:1::1"), address("2001:db8:0:2::1"));
        assert_eq!(address("::ffff:192.0.2.1"), address("192.0.2.1"));
        assert_ne!(address("::ffff:192.0.2.1"), address("::ffff:192.0.2.2"));
    }
}
