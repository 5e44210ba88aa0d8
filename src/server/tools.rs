//! The tools, answered from this commons. MCP and A2A both end here.

use std::sync::Arc;

use super::{App, Base};
use crate::commons::{Address, Commons, Listing, Paging, Receipt};
use crate::record::{Kind, Name};
use crate::tools::{
    Get, Hits, Preview, Previewed, PublishSigned, Published, Reading, ReviewSchema, Reviewed,
    Search, Subject, missing_link,
};
use crate::wire::{Envelope, Problem};

/// The commons as one request sees it.
#[derive(Clone)]
pub struct Door {
    pub commons: Arc<Commons>,
    pub from: Address,
    pub base: String,
}

impl Door {
    pub fn new(app: &App, from: Address, base: &Base) -> Self {
        Self { commons: app.commons.clone(), from, base: base.to_string() }
    }

    pub async fn search(self, search: Search) -> Result<Hits, Problem> {
        let listing = Listing::parse(search.parameters())?;
        Ok(self.commons.list(&listing, false, self.from).await?.page.into())
    }

    pub async fn get(self, get: Get) -> Result<Reading, Problem> {
        let read = move |commons: &Commons| {
            let said = commons.describe(resolve(commons, &get.name)?, Paging::default())?;
            get.answer(&said.record.clone(), said)
        };
        self.commons.read(read).await
    }

    pub async fn review(self, review: ReviewSchema) -> Result<Reviewed, Problem> {
        let review = move |commons: &Commons| match review.subject()? {
            Subject::Drafted(record) => Reviewed::of(&record),
            Subject::Published(name) => Reviewed::of(&*commons.record(resolve(commons, &name)?)?),
        };
        self.commons.blocking(review).await
    }

    pub async fn preview(self, Preview { record, signer }: Preview) -> Result<Previewed, Problem> {
        let check = move |commons: &Commons| {
            let record = record.complete_names(|digits| commons.complete(digits))?.normalise()?;
            let missing = record.links().filter(|(_, name)| commons.first_entry(*name).is_err());
            let warnings: Vec<_> = missing.map(|(field, name)| missing_link(field, name)).collect();
            Ok((record, warnings))
        };
        let (record, warnings) = self.commons.blocking(check).await?;
        let mut previewed = Previewed::from(self.commons.preview(record, signer, self.from).await?);
        previewed.warnings.extend(warnings);
        Ok(previewed)
    }

    pub async fn publish(self, publish: PublishSigned) -> Result<Published, Problem> {
        let Receipt { entry, replayed } = self.submit(publish.envelope()).await?;
        let (name, signer, index) = (entry.name, entry.signer, entry.index);
        let is_lesson = entry.known_kind().is_some_and(Kind::is_lesson);
        let mut published = Published::new(self.base, entry, replayed);
        let unlisted = move |commons: &Commons| {
            let own = commons.author_of(signer)?;
            let said = commons.describe(name, Paging::default())?;
            Ok(said.backing.why_unlisted(|author| author == own))
        };
        if is_lesson && let Ok(why) = self.commons.read(unlisted).await {
            published.warnings.extend(why);
        }
        if !is_lesson && let Ok(status) = self.commons.read(move |it| it.entry_status(index)).await
        {
            published.warnings.extend(status.caveats.iter().map(ToString::to_string));
        } else if replayed
            && let Ok(own) = self.commons.blocking(move |it| it.own_entry(name, signer)).await
        {
            published.warnings.extend(own.and_then(|own| own.standing.on_replay()));
        }
        Ok(published)
    }

    pub async fn submit(&self, envelope: Result<Envelope, Problem>) -> Result<Receipt, Problem> {
        let outcome = async { self.commons.publish(envelope?, self.from).await };
        outcome.await.map_err(|problem| self.commons.metrics().counted(problem))
    }
}

/// A name, its first digits, or the address of its page.
fn resolve(commons: &Commons, reference: &str) -> Result<Name, Problem> {
    Name::from_reference(reference).or_else(|_| commons.complete(reference))
}
