//! Moves back the times that a trial has stored in Redis: expiries, the scores of sorted sets that
//! are recent times, and the idle time of pending stream entries.
//!
//! A script need not declare its keys, so they are found by looking. What was there before the trial
//! is listed first, and never changed.

use std::collections::HashSet;
use std::time::Duration;

use itertools::Itertools;

use super::client::{Client, Reply};
use crate::trial::live::service::{Aged, ServiceError};

/// A score is taken for a time if it is this many seconds from now, or nearer.
const RECENT: f64 = 10.0 * 86_400.0;
/// A time may be in seconds, in milliseconds, or in milliseconds with twelve bits to break ties.
const UNITS: [u32; 3] = [1, 1000, 4096 * 1000];

pub struct Before {
    /// When the trial began, in seconds by the server's clock.
    began: f64,
    /// Each with the number of its database.
    keys: HashSet<(u32, Vec<u8>)>,
    /// Each with its database and its sorted set.
    scores: HashSet<(u32, Vec<u8>, Scored)>,
}

/// A member of a sorted set whose score is a recent time.
#[derive(PartialEq, Eq, Hash)]
struct Scored {
    member: Vec<u8>,
    score: Vec<u8>,
    /// How many of the score's units make a second.
    unit: u32,
}

fn number(word: &[u8]) -> f64 {
    str::from_utf8(word).ok().and_then(|text| text.parse().ok()).unwrap_or_default()
}

impl Before {
    pub fn read(client: &mut Client) -> Result<Self, ServiceError> {
        let time = client.ask(&["TIME"])?;
        let began = time.iter().zip([1.0, 1e-6]).map(|(part, unit)| number(part) * unit).sum();
        let mut before = Self { began, keys: HashSet::new(), scores: HashSet::new() };
        for database in databases(client)? {
            client.select(database)?;
            before.keys.extend(scan(client, None)?.into_iter().map(|key| (database, key)));
            for key in scan(client, Some("zset"))? {
                for scored in before.recent_scores(client, &key)? {
                    before.scores.insert((database, key.clone(), scored));
                }
            }
        }
        Ok(before)
    }

    pub fn age(
        &self,
        client: &mut Client,
        by: Duration,
        is_stale: &dyn Fn(&[u8]) -> bool,
    ) -> Result<Aged, ServiceError> {
        let mut aged = Aged::default();
        for database in databases(client)? {
            client.select(database)?;
            for key in scan(client, Some("zset"))? {
                for scored in self.recent_scores(client, &key)? {
                    let earlier = (number(&scored.score)
                        - by.as_secs_f64() * f64::from(scored.unit))
                    .to_string();
                    let member = scored.member.clone();
                    if !self.scores.contains(&(database, key.clone(), scored)) {
                        client.ask(&[b"ZADD", &key[..], b"XX", earlier.as_bytes(), &member])?;
                        (aged.moved, aged.more_to_come) = (true, true);
                    }
                }
            }
            for key in scan(client, Some("stream"))? {
                let moved = self.age_pending(client, &key, by)?;
                aged.add(Aged { moved, more_to_come: moved, ..Aged::default() });
            }
            for key in scan(client, None)? {
                if !self.keys.contains(&(database, key.clone())) && !is_stale(&key) {
                    aged.add(age_expiry(client, &key, by)?);
                }
            }
        }
        Ok(aged)
    }

    fn recent_scores(&self, client: &mut Client, key: &[u8]) -> Result<Vec<Scored>, ServiceError> {
        let mut scores = Vec::new();
        for unit in UNITS {
            let [from, to] = [-RECENT, RECENT]
                .map(|offset| ((self.began + offset) * f64::from(unit)).to_string());
            let found = client.ask(&[
                b"ZRANGEBYSCORE",
                key,
                from.as_bytes(),
                to.as_bytes(),
                b"WITHSCORES",
            ])?;
            scores.extend(found.into_iter().tuples().map(|(member, score)| Scored {
                member,
                score,
                unit,
            }));
        }
        Ok(scores)
    }

    /// An entry's id begins with the time at which it was added.
    fn age_pending(
        &self,
        client: &mut Client,
        stream: &[u8],
        by: Duration,
    ) -> Result<bool, ServiceError> {
        let info = client.ask(&[&b"XINFO"[..], b"GROUPS", stream])?;
        let (since, mut moved) = (format!("{:.0}", self.began * 1000.0), false);
        for (_, group) in info.iter().tuple_windows().filter(|(label, _)| *label == b"name") {
            let pending =
                client.ask(&[b"XPENDING", stream, group, since.as_bytes(), b"+", b"10000"])?;
            for (id, consumer, idle, deliveries) in pending.iter().tuples() {
                let idle = (number(idle) as u128 + by.as_millis()).to_string();
                let claim = [b"XCLAIM", stream, group, consumer, b"0", id];
                let options = [b"IDLE", idle.as_bytes(), b"RETRYCOUNT", deliveries, b"JUSTID"];
                client.ask(&[&claim[..], &options].concat())?;
                moved = true;
            }
        }
        Ok(moved)
    }
}

fn age_expiry(client: &mut Client, key: &[u8], by: Duration) -> Result<Aged, ServiceError> {
    let left = number(&client.ask(&[b"PTTL", key])?.concat());
    if left < 0.0 {
        return Ok(Aged::default());
    }
    let left = (left as u128).saturating_sub(by.as_millis());
    client.ask(&[b"PEXPIRE", key, left.to_string().as_bytes()])?;
    let outlived = left > 0;
    Ok(Aged {
        moved: true,
        expired: !outlived,
        more_to_come: outlived,
        outlived,
        ..Aged::default()
    })
}

/// The databases that have keys. A program may select another than the plan's URL names.
fn databases(client: &mut Client) -> Result<Vec<u32>, ServiceError> {
    let info = client.ask(&["INFO", "keyspace"])?.concat();
    let number = |line: &str| line.strip_prefix("db")?.split_once(':')?.0.parse().ok();
    Ok(String::from_utf8_lossy(&info).lines().filter_map(number).collect())
}

/// The keys of the selected database, or those of one type.
fn scan(client: &mut Client, kind: Option<&str>) -> Result<Reply, ServiceError> {
    let (mut keys, mut cursor) = (Vec::new(), String::from("0"));
    loop {
        let only = kind.into_iter().flat_map(|kind| ["TYPE", kind]);
        let words = ["SCAN", &cursor, "COUNT", "2000"].into_iter().chain(only).collect_vec();
        let mut page = client.ask(&words)?.into_iter();
        cursor = page.next().map_or("0".into(), |next| String::from_utf8_lossy(&next).into_owned());
        keys.extend(page);
        if cursor == "0" {
            // A scan may give a key twice.
            return Ok(keys.into_iter().unique().collect());
        }
    }
}
