//! Whether the commons does all that it promises: takes a publish and keeps it, answers a search,
//! and serves every record.

use std::sync::Arc;

use super::Commons;
use super::background::cataloguer;
use super::writing::clock;
use crate::wire::{Code, Problem};

/// Servers that share a journal disagree about the time by less.
const CLOCK_SLACK_SECONDS: u64 = 10 * 60;

pub enum Health {
    Well,
    /// Everything is served, and an operator should know this all the same.
    Warning(String),
    Unwell(String),
}

impl Commons {
    /// The reasons are public, so they name no file. The server's log does.
    pub async fn health(self: &Arc<Self>) -> Health {
        match self.check_health().await {
            Ok(()) => self.log_ahead_of_clock().map_or(Health::Well, Health::Warning),
            Err(why) => Health::Unwell(why),
        }
    }

    /// By how many seconds the last entry is dated later than now.
    pub(super) fn log_lead(&self) -> u64 {
        let lead = self.store.latest_time().map(|latest| latest.unix() - self.clock.now().unix());
        lead.and_then(|lead| u64::try_from(lead).ok()).unwrap_or(0)
    }

    pub(super) fn log_ahead_of_clock(&self) -> Option<String> {
        let lead = Some(self.log_lead()).filter(|lead| *lead > CLOCK_SLACK_SECONDS)?;
        Some(format!(
            "The log is ahead of the clock by {}. New entries are dated {} until the clock gets there.",
            clock::roughly(lead),
            self.store.latest_time()?
        ))
    }

    async fn check_health(self: &Arc<Self>) -> Result<(), String> {
        let detail = |problem: Problem| problem.detail().to_owned();
        if !self.sequencer.is_running() {
            return Err("The sequencer has stopped.".into());
        }
        self.refresh().await.map_err(detail)?;
        self.journal_checker.check().await.map_err(detail)?;
        if self.follows.is_none() {
            self.blocking(Self::check_signing).await.map_err(detail)?;
        }
        self.cataloguer.check(self.size()).await.map_err(detail)?;
        self.blocking(Self::check_catalog_folder).await.map_err(detail)?;
        match self.store.damaged_lines()[..] {
            [] => Ok(()),
            [first, ref others @ ..] => {
                let more = match others.len() {
                    0 => String::new(),
                    count => format!(" and {count} more"),
                };
                Err(format!(
                    "The journal is damaged at entry {first}{more}. All else is served. Mend it \
                     with `cairn repair`."
                ))
            }
        }
    }

    fn check_signing(&self) -> Result<(), Problem> {
        let unwell = |why: &str| Err(Problem::new(Code::Unavailable, why));
        if self.log_signer.is_none() {
            return unwell("The log's private key is missing or is another, so this is read-only.");
        }
        // A key that is given by name may be a secret that is only there at the start.
        if self.folder.key_file.is_none()
            && !matches!(self.folder.signer(self.log_key()), Ok(Some(_)))
        {
            return unwell(
                "The log's private key has left the data folder. Put that very key back: without \
                 it, the next start is read-only.",
            );
        }
        self.clock.check().or_else(|jump| unwell(&jump.to_string()))
    }

    /// Open files go on answering searches, so only the next publish would show this.
    fn check_catalog_folder(&self) -> Result<(), Problem> {
        tempfile::tempfile_in(self.folder.catalog()).map(drop).map_err(|_| {
            self.cataloguer.suspect();
            cataloguer::failing()
        })
    }
}
