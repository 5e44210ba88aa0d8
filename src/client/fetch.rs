//! Reading one record, and checking what came.

use serde::{Deserialize, Serialize};

use super::http::if_served;
use super::site::Prover;
use super::{Bundle, Client, Error};
use crate::log::Entry;
use crate::record::{Name, Record};
use crate::wire::{Code, Problem};

/// Anyone may add a signature, so only this many of the oldest are fetched.
const MAX_ENTRIES: usize = 1_000;

/// A record with one entry or more, whose hash and signatures have been checked.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SignedRecord {
    record: Record,
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct Page {
    record: Record,
    entries: Vec<Entry>,
    #[serde(default)]
    next: serde_json::Value,
}

impl SignedRecord {
    pub(super) fn check(name: Name, record: Record, entries: Vec<Entry>) -> Result<Self, Error> {
        if record.name() != name {
            let why = format!("it hashes to {}, not {name}", record.name());
            return Err(Error::unverified("the record was altered", why));
        }
        if entries.is_empty() || !entries.is_sorted_by(|a, b| a.index < b.index) {
            return Err(Error::unverified(name, "its entries are missing, or out of order"));
        }
        for entry in &entries {
            entry.verify(&record).map_err(|why| Error::entry(entry.index, why))?;
        }
        Ok(Self { record, entries })
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    /// Oldest first, and at most 1,000. A commons may leave some out; only an audit shows that.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }
}

impl Client {
    /// The name that is meant by a whole one, or by at least eight of its first digits.
    pub fn resolve(&self, digits: &str) -> Result<Name, Error> {
        let digits = digits.trim().to_ascii_lowercase();
        if let Ok(name) = digits.parse() {
            return Ok(name);
        }
        let refuse = |detail: String| Error::from(Problem::new(Code::NotFound, detail));
        if !(8..64).contains(&digits.len()) || !digits.bytes().all(|b| b.is_ascii_hexdigit()) {
            return Err(refuse("Give a name, or at least 8 of its first digits.".into()));
        }
        let to = if_served(self.http.redirect(&format!("r/{digits}")))?.flatten();
        to.and_then(|to| Name::from_reference(&to).ok())
            .filter(|name| name.to_string().starts_with(&digits))
            .ok_or_else(|| refuse(format!("No name here begins with {digits}, or several do.")))
    }

    /// Fetches a record, and checks its hash and its signatures.
    pub fn get(&self, name: Name) -> Result<SignedRecord, Error> {
        let path = format!("api/records/{name}");
        let Page { record, mut entries, mut next } = match self.http.get_json(&path) {
            Err(Error::Refused(problem)) if problem.code() == Some(Code::NotFound) => {
                self.static_page(name)?.ok_or(problem)?
            }
            page => page?,
        };
        while !next.is_null() && entries.len() < MAX_ENTRIES {
            let cursor = next.as_str().map_or_else(|| next.to_string(), str::to_owned);
            let query = super::search::query([("cursor", cursor.as_str())]);
            let more: Page = self.http.get_json(&format!("{path}?{query}"))?;
            next = if more.entries.is_empty() { serde_json::Value::Null } else { more.next };
            entries.extend(more.entries);
        }
        if entries.len() > MAX_ENTRIES || !next.is_null() {
            self.notice(&format!("only the first {MAX_ENTRIES} signatures are checked"));
            entries.truncate(MAX_ENTRIES);
        }
        SignedRecord::check(name, record, entries)
    }

    /// Like [`Client::get`], and proves that each entry is in the pinned log.
    pub fn verify(&self, name: Name) -> Result<Bundle, Error> {
        // The checkpoint is asked for second, so that it covers the entries. It is judged first,
        // since a rollback would explain a missing record.
        let signed = match self.get(name) {
            Err(error @ Error::Unreachable { .. }) => return Err(error),
            signed => signed,
        };
        let (log_key, checkpoint) = self.checkpoint()?;
        let (signed, site) = (signed?, self.site());
        let prover = Prover::new(&site, &checkpoint);
        let proofs = signed.entries.iter().map(|entry| prover.include(entry));
        let proofs = proofs.collect::<Result<_, _>>()?;
        Ok(Bundle { log_key, signed, proofs })
    }

    /// A static copy has no API, but its tiles hold every entry.
    fn static_page(&self, name: Name) -> Result<Option<Page>, Error> {
        let site = self.site();
        let Some(record) = site.record(name)? else { return Ok(None) };
        let size = site.checkpoint(&site.log_key()?)?.size();
        let entries = site.find(size, |entry| entry.name == name)?;
        Ok(Some(Page { record, entries, next: serde_json::Value::Null }))
    }
}
