//! The tools, answered from this commons. MCP and A2A both end here.

use std::sync::Arc;

use super::{App, Base};
use crate::commons::{Address, Commons, Listing, Paging, Receipt};
use crate::record::Name;
use crate::tools::{
    Get, Hits, Preview, Previewed, PublishSigned, Published, Reading, ReviewSchema, Reviewed,
    Search, Subject,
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
        self.commons.blocking(read).await
    }

    pub async fn review(self, review: ReviewSchema) -> Result<Reviewed, Problem> {
        let review = move |commons: &Commons| match review.subject()? {
            Subject::Drafted(record) => Reviewed::of(&record),
            Subject::Published(name) => Reviewed::of(&*commons.record(resolve(commons, &name)?)?),
        };
        self.commons.blocking(review).await
    }

    pub async fn preview(self, Preview { record, signer }: Preview) -> Result<Previewed, Problem> {
        Ok(self.commons.preview(record.normalise()?, signer, self.from).await?.into())
    }

    pub async fn publish(self, publish: PublishSigned) -> Result<Published, Problem> {
        let Receipt { entry, replayed } = self.submit(publish.envelope()).await?;
        Ok(Published::new(self.base, entry, replayed))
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
