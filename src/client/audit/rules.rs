//! The checks on each single entry. An audit and a mirror both use them.

use std::sync::Arc;

use rayon::prelude::*;
use tlog_tiles::Hash;

use crate::client::Error;
use crate::client::feed::Read;
use crate::identity::Key;
use crate::log::{Entry, Policy};
use crate::record::{Kind, Name, Record};
use crate::wire::{Content, FeedItem};

pub struct Rules<'a> {
    /// The log's key, which its takedowns, bans and delegations must name.
    pub commons: Key,
    /// If any are given, nobody else's takedown, ban or lifting of a ban is accepted.
    pub moderators: &'a [Key],
    /// Says who the moderators are, if `moderators` is empty.
    pub policy: Option<Arc<Policy>>,
}

impl Rules<'_> {
    /// Checks, in parallel, items that should have the indexes from `from`. Each comes back with
    /// its leaf hash.
    pub fn check_all(&self, from: u64, run: Vec<Read>) -> Vec<Result<(FeedItem, Hash), Error>> {
        let checked = run.into_par_iter().enumerate().map(|(offset, item)| {
            let (index, item) = (from + offset as u64, item?);
            self.check(index, &item).map_err(|why| Error::entry(index, why))?;
            let leaf = item.entry.leaf();
            Ok((item, leaf))
        });
        checked.collect()
    }

    /// Checks that `takedown` is a takedown of the record that `erased` lacks. Its signature must
    /// have been checked already.
    pub fn check_erasure(erased: &Entry, takedown: &FeedItem) -> Result<(), Error> {
        let order = takedown.content.record().filter(|r| r.kind() == Some(Kind::Takedown));
        if order.and_then(|order| order.subject()) == Some(erased.name) {
            return Ok(());
        }
        let why = format!("entry {} is not its takedown", takedown.entry.index);
        Err(Error::entry(erased.index, format_args!("the record is withheld, and {why}")))
    }

    fn check(&self, index: u64, FeedItem { entry, content, .. }: &FeedItem) -> Result<(), String> {
        if entry.index != index {
            return Err(format!("missing: entry {} is in its place", entry.index));
        }
        match content {
            Content::Record(record) => {
                entry.verify(record).map_err(|why| why.to_string())?;
                self.check_authority(entry, record)
            }
            Content::Erased { .. } if !entry.can_be_erased() => {
                Err(format!("the record is withheld, and a {} is never erased", entry.kind))
            }
            Content::Erased { takedown } if *takedown <= index => Err(format!(
                "the record is withheld, and entry {takedown} is too early to erase it"
            )),
            Content::Erased { .. } => Ok(()),
        }
    }

    /// If the entry retracts a ban, checks that a moderator signed it. `is_ban` says whether a name
    /// is that of a ban.
    pub fn check_lifting(
        &self,
        item: &FeedItem,
        is_ban: impl FnOnce(Name) -> bool,
    ) -> Result<(), Error> {
        let retraction = item.content.record().filter(|it| it.kind() == Some(Kind::Retraction));
        if !retraction.and_then(|retraction| retraction.subject()).is_some_and(is_ban) {
            return Ok(());
        }
        self.check_moderator("lifting of a ban", &item.entry)
            .map_err(|why| Error::entry(item.entry.index, why))
    }

    fn check_authority(&self, entry: &Entry, record: &Record) -> Result<(), String> {
        let Some(kind @ (Kind::Takedown | Kind::Ban | Kind::Delegation)) = record.kind() else {
            return Ok(());
        };
        if record.key("commons") != Some(self.commons) {
            return Err(format!("a {kind} that was signed for another commons"));
        }
        if kind == Kind::Delegation { Ok(()) } else { self.check_moderator(kind.as_str(), entry) }
    }

    /// Whether anything says who could moderate when this entry was made.
    pub fn knows_moderators(&self, entry: &Entry) -> bool {
        !self.moderators.is_empty()
            || self.policy.as_ref().is_some_and(|it| it.since <= entry.index)
    }

    fn check_moderator(&self, what: &str, entry: &Entry) -> Result<(), String> {
        let Entry { signer, index, .. } = *entry;
        let (is_moderator, among) = match &self.policy {
            _ if !self.knows_moderators(entry) => return Ok(()),
            Some(policy) if self.moderators.is_empty() => {
                (policy.moderates_at(signer, index), "in the commons' policy for that entry")
            }
            _ => (self.moderators.contains(&signer), "given"),
        };
        let refusal = || format!("a {what} by {signer}, who is not among the moderators {among}");
        is_moderator.then_some(()).ok_or_else(refusal)
    }
}
