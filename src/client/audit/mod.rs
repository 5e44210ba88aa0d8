//! Checks a whole commons as it streams by: every hash and signature, the root over the entries, a
//! logged takedown for every missing record, and a missing record for every takedown.

mod export;
mod findings;
mod rules;
mod tiles;

use std::collections::{BTreeMap, HashSet};
use std::sync::mpsc;

use serde::Serialize;

pub use self::findings::Finding;
use self::findings::FindingCollector;
pub use self::rules::Rules;
use self::tiles::TileCheck;
use super::Error;
use super::feed::{Feed, Read};
use super::site::Site;
use crate::identity::Key;
use crate::log::tree::Edge;
use crate::log::{Checkpoint, Entry, LogKey, SignedPolicy, Time};
use crate::record::{Kind, Name};
use crate::wire::FeedItem;

const ATTEMPTS: usize = 5;

/// Returns some items, starting at the given index. The index only ever moves forward.
pub type Reader = Box<dyn FnMut(u64) -> Result<Vec<Read>, Error> + Send>;

/// A commons at one size, wherever it is kept.
pub struct Source {
    pub log_key: LogKey,
    pub size: u64,
    /// Covers all of the entries, except in a data folder, where it may cover the first few.
    pub checkpoint: Option<Checkpoint>,
    pub policy: Option<SignedPolicy>,
    /// The data folder that holds the journal, or that did when it was exported.
    pub folder: Option<String>,
    pub reader: Reader,
    /// Where tiles are served, which must then match the entries.
    pub tiles: Option<Site>,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub log_key: LogKey,
    pub entries: u64,
    /// How many of them a signed checkpoint covers.
    pub signed: u64,
    pub root: String,
    /// How many records each moderator has erased.
    pub erasures: BTreeMap<Key, u64>,
    /// How many takedowns and bans are older than any policy, so that their signers could not be
    /// checked against a list of moderators.
    #[serde(skip_serializing_if = "is_zero")]
    pub unchecked_orders: u64,
    /// The time of the last entry.
    #[serde(skip)]
    pub latest: Option<Time>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

#[derive(Debug, thiserror::Error)]
pub enum AuditError {
    /// This is no fault if the takedown was logged during the audit. A second audit shows whether
    /// it was.
    #[error(
        "entry {index}: the record is withheld, and its takedown ({takedown}) is not in the log"
    )]
    TakedownNotInLog { index: u64, takedown: u64 },
    #[error(transparent)]
    Failed(#[from] Error),
}

impl Source {
    pub fn site(site: Site, log_key: LogKey, checkpoint: Checkpoint) -> Result<Self, Error> {
        let (size, policy) = (checkpoint.size(), site.policy(&log_key)?);
        let mut feed = Feed::new(site.clone(), size);
        let reader = Box::new(move |from| feed.read(from, usize::MAX));
        let checkpoint = Some(checkpoint);
        Ok(Self { log_key, size, checkpoint, policy, folder: None, reader, tiles: Some(site) })
    }

    /// Passes each run of items to `take` once their signatures are checked. They are proved to be
    /// in the log only when this returns `Ok`. If `moderators` is empty, the policy's are used.
    pub fn audit(
        self,
        moderators: &[Key],
        mut take: impl FnMut(Vec<FeedItem>) -> Result<(), Error>,
    ) -> Result<Report, AuditError> {
        let Self { log_key, size, checkpoint, policy, reader, tiles, .. } = self;
        let policy = policy.as_ref().map(SignedPolicy::policy);
        let mut auditor = Auditor {
            rules: Rules { commons: log_key.key(), moderators, policy },
            size,
            checkpoint: checkpoint.as_ref(),
            tiles: tiles.map(TileCheck::new),
            edge: Edge::default(),
            time: None,
            awaiting_takedown: BTreeMap::new(),
            erasures: BTreeMap::new(),
            unchecked_orders: 0,
            bans: HashSet::new(),
            collector: FindingCollector::default(),
        };
        auditor.check_root()?;
        std::thread::scope(|threads| {
            let (sender, runs) = mpsc::sync_channel(2);
            threads.spawn(move || read_ahead(reader, size, &sender));
            runs.into_iter().try_for_each(|run| Ok::<_, AuditError>(take(auditor.push(run?)?)?))
        })?;
        let signed = checkpoint.as_ref().map_or(0, Checkpoint::size);
        if signed > size {
            return Err(Error::entry(size, format_args!("missing: the log had {signed}")).into());
        }
        auditor.tiles.map(TileCheck::finish).transpose()?;
        let (root, erasures) = (auditor.edge.root().to_string(), auditor.erasures);
        let (latest, findings) = (auditor.time, auditor.collector.findings());
        let unchecked_orders = auditor.unchecked_orders;
        Ok(Report {
            log_key,
            entries: size,
            signed,
            root,
            erasures,
            unchecked_orders,
            latest,
            findings,
        })
    }
}

/// Runs `audit` on a commons that may be growing. If a record was taken down during the audit, its
/// takedown is past the audited size, so the audit is repeated on the larger log.
pub fn retry_if_log_grew<T>(
    mut open: impl FnMut() -> Result<Source, Error>,
    mut audit: impl FnMut(Source) -> Result<T, AuditError>,
) -> Result<T, AuditError> {
    let mut source = open()?;
    for _ in 1..ATTEMPTS {
        match audit(source) {
            Err(missing @ AuditError::TakedownNotInLog { takedown, .. }) => {
                source = Some(open()?).filter(|newer| newer.size > takedown).ok_or(missing)?;
            }
            done => return done,
        }
    }
    audit(source)
}

fn read_ahead(mut reader: Reader, size: u64, to: &mpsc::SyncSender<Result<Vec<Read>, Error>>) {
    let mut next = 0;
    while next < size {
        let missing = Error::entry(next, format_args!("missing, though the log has {size}"));
        let run = reader(next).and_then(|run| if run.is_empty() { Err(missing) } else { Ok(run) });
        next = run.as_ref().map_or(size, |run| next + run.len() as u64);
        if to.send(run).is_err() {
            return;
        }
    }
}

struct Auditor<'a> {
    rules: Rules<'a>,
    size: u64,
    checkpoint: Option<&'a Checkpoint>,
    tiles: Option<TileCheck>,
    edge: Edge,
    time: Option<Time>,
    /// For each takedown that is yet to be read, by its index: the first entry whose record it is
    /// said to have erased.
    awaiting_takedown: BTreeMap<u64, Entry>,
    erasures: BTreeMap<Key, u64>,
    unchecked_orders: u64,
    bans: HashSet<Name>,
    collector: FindingCollector,
}

impl Auditor<'_> {
    fn push(&mut self, run: Vec<Read>) -> Result<Vec<FeedItem>, AuditError> {
        let mut items = Vec::with_capacity(run.len());
        for checked in self.rules.check_all(self.edge.size(), run) {
            let (item, leaf) = checked?;
            if self.time.replace(item.entry.time) > Some(item.entry.time) {
                return Err(Error::entry(item.entry.index, "its time goes back").into());
            }
            self.account_for_erasures(&item)?;
            self.rules.check_lifting(&item, |name| self.bans.contains(&name))?;
            if item.entry.known_kind() == Some(Kind::Ban) {
                self.bans.insert(item.entry.name);
            }
            let is_order = matches!(item.entry.known_kind(), Some(Kind::Takedown | Kind::Ban));
            self.unchecked_orders +=
                u64::from(is_order && !self.rules.knows_moderators(&item.entry));
            self.collector.note(&item);
            self.edge.push(leaf);
            self.tiles.as_mut().map(|tiles| tiles.push(leaf)).transpose()?;
            self.check_root()?;
            items.push(item);
        }
        Ok(items)
    }

    fn account_for_erasures(&mut self, item: &FeedItem) -> Result<(), AuditError> {
        let index = item.entry.index;
        if let Some(erased) = self.awaiting_takedown.remove(&index) {
            Rules::check_erasure(&erased, item)?;
            *self.erasures.entry(item.entry.signer).or_default() += 1;
        }
        let Some(takedown) = item.content.takedown() else { return Ok(()) };
        if takedown >= self.size {
            return Err(AuditError::TakedownNotInLog { index, takedown });
        }
        if self.awaiting_takedown.entry(takedown).or_insert_with(|| item.entry.clone()).name
            != item.entry.name
        {
            let why = format!("the record is withheld, and entry {takedown} cannot erase two");
            return Err(Error::entry(index, why).into());
        }
        Ok(())
    }

    fn check_root(&self) -> Result<(), Error> {
        let size = self.edge.size();
        match self.checkpoint {
            Some(signed) if signed.size() == size && signed.root() != self.edge.root() => {
                // The leaves that are served may show which entry differs.
                self.tiles.as_ref().map(TileCheck::check_leaves).transpose()?;
                let why = "one was replaced, or its time or signer was changed";
                Err(Error::unverified(
                    format_args!("the first {size} entries do not give the checkpoint's root"),
                    why,
                ))
            }
            _ => Ok(()),
        }
    }
}
