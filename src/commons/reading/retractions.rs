//! Retracted lessons, which a feed reports so that its readers stop relying on them.

use std::sync::Arc;

use super::turns::ROWS_FOR_A_LIST;
use crate::commons::{Commons, Listing};
use crate::log::Time;
use crate::record::Name;
use crate::wire::{Brief, Problem, Signer};

pub struct Retracted {
    pub lesson: Brief,
    /// The retraction's name.
    pub by: Name,
    /// Who retracted it: its author, or a successor.
    pub author: Signer,
    pub index: u64,
    pub time: Time,
    pub reason: Option<String>,
}

impl Commons {
    /// Those that the listing would have matched, the latest retraction first.
    pub async fn retracted_in(
        self: &Arc<Self>,
        mut listing: Listing,
    ) -> Result<Vec<Retracted>, Problem> {
        let (reader, _) = self.catalog().await?;
        listing.search.include_withdrawn = true;
        self.read_within(ROWS_FOR_A_LIST, move |commons| {
            let firsts = reader.latest_retracted(&commons.resolve(&listing, false)?)?;
            firsts.into_iter().filter_map(|first| commons.retracted(first).transpose()).collect()
        })
        .await
    }

    /// The lesson whose first entry is at `first`, if it is retracted and can be read.
    pub fn retracted(&self, first: u64) -> Result<Option<Retracted>, Problem> {
        let Some((lesson, _)) = self.brief_at(first)? else { return Ok(None) };
        let (held, view) = (self.known(lesson.name)?, self.store.view()?);
        let Some(act) = self.judge(&view).retraction_of(&held)? else { return Ok(None) };
        let reason = self.record_at(act.index)?.and_then(|it| it.get("reason").map(str::to_owned));
        let author = self.signer(self.author_of(act.signer)?)?;
        Ok(Some(Retracted {
            lesson,
            by: act.name,
            author,
            index: act.index,
            time: act.time,
            reason,
        }))
    }
}
