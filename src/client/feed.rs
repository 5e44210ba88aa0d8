//! A site's entries in order, with their records. Nothing is verified here.

use std::collections::HashMap;

use rayon::prelude::*;

use super::Error;
use super::http::if_served;
use super::site::Site;
use crate::log::Entry;
use crate::log::tile::{Level, Tile, WIDTH};
use crate::record::{Kind, Name, Record};
use crate::wire::{Content, FeedItem, MAX_FEED_ITEMS};

/// One item, or why it could not be read. Errors stay in order, so that the first fault in the log
/// is the one reported.
pub type Read = Result<FeedItem, Error>;

/// The first `size` entries of a site.
pub struct Feed {
    site: Site,
    size: u64,
    /// A static copy does not say why a record is missing, so its takedowns are looked for once.
    takedowns: Option<HashMap<Name, u64>>,
}

impl Feed {
    pub fn new(site: Site, size: u64) -> Self {
        Self { site, size, takedowns: None }
    }

    /// Up to `most` items from index `from`, which is below the size.
    pub fn read(&mut self, from: u64, most: usize) -> Result<Vec<Read>, Error> {
        let most = (self.size - from).min(most.min(MAX_FEED_ITEMS) as u64) as usize;
        if let Site::Remote(http) = &self.site
            && let Some(lines) =
                if_served(http.get(&format!("api/entries?from={from}&limit={most}")))?
        {
            let lines = lines.split_inclusive(|byte| *byte == b'\n').take(most);
            return Ok(parse_lines(from, &lines.collect::<Vec<_>>()));
        }
        let tile = self.site.entries(Tile::at(Level::Entries, from / WIDTH, self.size))?;
        let entries: Vec<Entry> =
            tile.into_iter().skip((from % WIDTH) as usize).take(most).collect();
        let records: Vec<_> = entries.par_iter().map(|entry| self.record(entry)).collect();
        let items = entries.into_iter().zip(records).map(|(entry, record)| {
            let content = match record? {
                Some(record) => Content::Record(record.into()),
                None => Content::Erased { takedown: self.takedown_of(&entry)? },
            };
            Ok(FeedItem { entry, content, key_digest: None })
        });
        Ok(items.collect())
    }

    fn record(&self, entry: &Entry) -> Result<Option<Record>, Error> {
        self.site.record(entry.name).map_err(|error| match error {
            Error::Unverified(why) => Error::entry(entry.index, why),
            other => other,
        })
    }

    fn takedown_of(&mut self, entry: &Entry) -> Result<u64, Error> {
        if self.takedowns.is_none() {
            let is_takedown = |entry: &Entry| entry.known_kind() == Some(Kind::Takedown);
            let mut found = HashMap::new();
            // Backwards, so that the first takedown of a name is the one kept.
            for takedown in self.site.find(self.size, is_takedown)?.iter().rev() {
                let subject = self.record(takedown)?.and_then(|record| record.subject());
                found.extend(subject.map(|subject| (subject, takedown.index)));
            }
            self.takedowns = Some(found);
        }
        let index = self.takedowns.as_ref().and_then(|found| found.get(&entry.name).copied());
        index.ok_or_else(|| Error::entry(entry.index, "the record is withheld, with no takedown"))
    }
}

/// Lines of the feed or of an export, of which the first holds entry `from`.
pub fn parse_lines(from: u64, lines: &[impl AsRef<[u8]> + Sync]) -> Vec<Read> {
    let items = lines.par_iter().enumerate().map(|(offset, line)| {
        serde_json::from_slice(line.as_ref()).map_err(|why| Error::entry(from + offset as u64, why))
    });
    items.collect()
}
