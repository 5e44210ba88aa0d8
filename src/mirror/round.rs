//! Catching up with one checkpoint of the origin.

use std::sync::Arc;

use itertools::Itertools;

use crate::client::Error;
use crate::client::audit::{AuditError, Rules};
use crate::client::feed::Feed;
use crate::client::http::Http;
use crate::client::pin::{contradiction, save_evidence};
use crate::client::site::{Checkpoints, Prover, Site};
use crate::commons::Commons;
use crate::identity::Key;
use crate::log::tree::Edge;
use crate::log::{Checkpoint, Entry, Policy};
use crate::record::Kind;
use crate::store::StoreError;
use crate::wire::FeedItem;

/// Why a round ended early.
#[derive(Debug, thiserror::Error)]
pub enum Halt {
    /// The origin has signed a history that is not the one here.
    #[error("{0}")]
    Forked(String),
    /// The origin's checkpoint is of the same history, but has fewer entries than the mirror. A
    /// stale cache can cause that.
    #[error("{0}")]
    Shorter(String),
    #[error(transparent)]
    Origin(#[from] Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub struct Round<'a> {
    commons: &'a Commons,
    site: Site,
    rules: Rules<'a>,
    /// The right edge of the Merkle tree over the stored entries.
    edge: Edge,
    checkpoint: Checkpoint,
    feed: Feed,
}

impl<'a> Round<'a> {
    pub fn run(commons: &'a Commons, origin: &Http, moderators: &'a [Key]) -> Result<(), Halt> {
        let (site, edge) = (Site::Remote(origin.clone()), commons.edge());
        let checkpoint = consistent_checkpoint(commons, &site, &edge)?;
        let feed = Feed::new(site.clone(), checkpoint.size());
        let policy = newest_policy(commons, &site)?;
        let rules = Rules { commons: commons.log_key().key(), moderators, policy };
        Self { commons, site, rules, edge, checkpoint, feed }.catch_up()
    }

    fn catch_up(mut self) -> Result<(), Halt> {
        while self.edge.size() < self.checkpoint.size() {
            self.report_lag();
            self.copy_some()?;
        }
        self.report_lag();
        if self.commons.size() >= self.checkpoint.size() {
            self.commons.adopt(self.checkpoint)?;
        }
        Ok(())
    }

    fn copy_some(&mut self) -> Result<(), Halt> {
        let (from, mut grown, mut items) = (self.edge.size(), self.edge.clone(), Vec::new());
        for checked in self.rules.check_all(from, self.feed.read(from, usize::MAX)?) {
            let (item, leaf) = checked?;
            let subject = item.content.record().and_then(|record| record.subject());
            let stored = subject.map(|name| self.commons.kind_of(name)).transpose()?.flatten();
            let is_ban = |name| {
                let is_it = |it: &FeedItem| {
                    it.entry.name == name && it.entry.known_kind() == Some(Kind::Ban)
                };
                stored == Some(Kind::Ban) || items.iter().any(is_it)
            };
            self.rules.check_lifting(&item, is_ban)?;
            grown.push(leaf);
            items.push(FeedItem { key_digest: None, ..item });
        }
        if items.is_empty() {
            return Err(missing(from).into());
        }
        let erased = items.iter().filter_map(|item| Some((&item.entry, item.content.takedown()?)));
        for (entry, takedown) in erased.unique_by(|(entry, takedown)| (entry.name, *takedown)) {
            self.check_takedown(entry, takedown)?;
        }
        if Prover::new(&self.site, &self.checkpoint).root_at(grown.size())? != grown.root() {
            let entries = format!("entries {from} to {}", grown.size() - 1);
            return Err(Error::unverified(entries, "not the ones in the checkpoint").into());
        }
        self.commons.copy(items)?;
        self.edge = grown;
        Ok(())
    }

    /// Checks the takedown of an entry that came without its record. The takedown is later in the
    /// log, so it is fetched ahead of its turn.
    fn check_takedown(&mut self, erased: &Entry, takedown: u64) -> Result<(), Halt> {
        if takedown >= self.checkpoint.size() {
            // The takedown may have been logged since this round began.
            self.checkpoint = consistent_checkpoint(self.commons, &self.site, &self.edge)?;
            self.feed = Feed::new(self.site.clone(), self.checkpoint.size());
            self.rules.policy = newest_policy(self.commons, &self.site)?;
        }
        if takedown >= self.checkpoint.size() {
            let withheld = AuditError::TakedownNotInLog { index: erased.index, takedown };
            return Err(Error::Unverified(withheld.to_string()).into());
        }
        let fetched = self.rules.check_all(takedown, self.feed.read(takedown, 1)?).pop();
        let (order, _) = fetched.ok_or_else(|| missing(takedown))??;
        Rules::check_erasure(erased, &order)?;
        Prover::new(&self.site, &self.checkpoint).include(&order.entry)?;
        Ok(())
    }

    fn report_lag(&self) {
        let lag = self.checkpoint.size().saturating_sub(self.edge.size());
        self.commons.metrics().mirror_lag.set(lag.cast_signed());
    }
}

/// The origin's checkpoint, if it extends the entries under `edge`.
fn consistent_checkpoint(commons: &Commons, site: &Site, edge: &Edge) -> Result<Checkpoint, Halt> {
    let Checkpoints { latest, stale } = site.checkpoints_until(commons.log_key(), edge.size())?;
    // The stale checkpoints that were served on the way must belong to the same history too.
    let latest = stale.into_iter().find(|short| !commons.extends(short)).unwrap_or(latest);
    let Some(why) = contradiction(site, &latest, edge.size(), edge.root())? else {
        return Ok(latest);
    };
    let save = |ours| save_evidence(commons.data_folder(), commons.log_key(), &ours, &latest);
    let why = match commons.checkpoint().map(save) {
        Ok(Ok(_)) => format!("{why}. Both checkpoints are in evidence/, in the mirror's folder"),
        _ => format!("{why}. No evidence was saved of this checkpoint: {}", latest.as_str()),
    };
    Err(if commons.extends(&latest) { Halt::Shorter(why) } else { Halt::Forked(why) })
}

/// An older policy, or none, does not replace the one that is here.
fn newest_policy(commons: &Commons, site: &Site) -> Result<Option<Arc<Policy>>, Halt> {
    site.policy(commons.log_key())?.map(|shown| commons.adopt_policy(shown)).transpose()?;
    Ok(commons.policy().map(|signed| signed.policy()))
}

fn missing(index: u64) -> Error {
    Error::entry(index, "missing, though the checkpoint covers it")
}
