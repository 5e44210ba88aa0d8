//! Reading one record, and checking what came.

use std::sync::Arc;

use serde::Serialize;

use super::http::if_served;
use super::site::Prover;
use super::{Bundle, Client, Error};
use crate::log::Entry;
use crate::record::visible::shorten;
use crate::record::{Name, Record};
use crate::wire::{Caveats, Code, Description, Digest, Evidence, Problem};

/// Anyone may add a signature, so only this many of the oldest are fetched.
const MAX_ENTRIES: usize = 1_000;

/// A record with one entry or more, whose hash and signatures have been checked.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SignedRecord {
    record: Record,
    entries: Vec<Entry>,
    cautions: Vec<String>,
    #[serde(skip)]
    evidence: Evidence,
}

impl SignedRecord {
    pub(super) fn check(name: Name, record: Record, entries: Vec<Entry>) -> Result<Self, Error> {
        let record = check_hash(name, record)?;
        if entries.is_empty() || !entries.is_sorted_by(|a, b| a.index < b.index) {
            return Err(Error::unverified(name, "its entries are missing, or out of order"));
        }
        for entry in &entries {
            entry.verify(&record).map_err(|why| Error::entry(entry.index, why))?;
        }
        Ok(Self { record, entries, cautions: Vec::new(), evidence: Evidence::default() })
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    /// Oldest first, and at most 1,000. A commons may leave some out; only an audit shows that.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// What the commons says against the record or its first signer, such as that it was
    /// retracted. This is the commons' word, and is not checked.
    pub fn cautions(&self) -> &[String] {
        &self.cautions
    }

    /// The record's trials and reproductions, as the commons reports them. They are not checked.
    pub(crate) fn evidence(&self) -> &Evidence {
        &self.evidence
    }
}

fn check_hash(name: Name, record: Record) -> Result<Record, Error> {
    if record.name() != name {
        let why = format!("it hashes to {}, not {name}", record.name());
        return Err(Error::unverified("the record was altered", why));
    }
    Ok(record)
}

impl Client {
    /// Returns the full name, given all of it or at least its first eight digits.
    pub fn resolve(&self, digits: &str) -> Result<Name, Error> {
        let digits = digits.trim().to_ascii_lowercase();
        if let Ok(name) = digits.parse() {
            return Ok(name);
        }
        if !(8..64).contains(&digits.len()) || !digits.bytes().all(|b| b.is_ascii_hexdigit()) {
            let detail = "Give a name, or at least 8 of its first digits.";
            return Err(Problem::new(Code::NotFound, detail).into());
        }
        let name =
            self.http.get_json::<Description>(&format!("api/records/{digits}"))?.record.name();
        if !name.to_string().starts_with(&digits) {
            return Err(Error::unverified(
                digits,
                format_args!("the commons answered with {name}"),
            ));
        }
        Ok(name)
    }

    /// Fetches a record, and checks its hash and its signatures.
    pub fn get(&self, name: Name) -> Result<SignedRecord, Error> {
        let description = match self.describe(name) {
            Err(Error::Refused(problem)) if problem.code() == Some(Code::NotFound) => {
                return self.get_from_static_copy(name)?.ok_or(problem.into());
            }
            described => described?,
        };
        let (digest, Description { record, mut entries, mut next, .. }) =
            (description.digest(), description);
        while let Some(cursor) = next.as_deref().filter(|_| entries.len() < MAX_ENTRIES) {
            let more = self.describe_from(name, "entries", cursor)?;
            next = more.next.filter(|_| !more.entries.is_empty());
            entries.extend(more.entries);
        }
        self.checked(name, Arc::unwrap_or_clone(record), entries, next.is_some(), Some(digest))
    }

    fn checked(
        &self,
        name: Name,
        record: Record,
        mut entries: Vec<Entry>,
        has_more: bool,
        digest: Option<Digest>,
    ) -> Result<SignedRecord, Error> {
        if entries.len() > MAX_ENTRIES || has_more {
            self.notice(&format!("only the first {MAX_ENTRIES} signatures are checked"));
            entries.truncate(MAX_ENTRIES);
        }
        let cautions = match &digest {
            Some(Digest { backing, .. }) => {
                [backing.cautions(), backing.signer_cautions()].concat()
            }
            None => vec![
                "this copy does not tell whether it was retracted or its signer revoked".into(),
            ],
        };
        let evidence = digest.map(|digest| digest.evidence).unwrap_or_default();
        Ok(SignedRecord { cautions, evidence, ..SignedRecord::check(name, record, entries)? })
    }

    /// The record with this name, if it is served. Only its hash is checked.
    pub(crate) fn record(&self, name: Name) -> Result<Option<Record>, Error> {
        self.site().record(name)?.map(|record| check_hash(name, record)).transpose()
    }

    /// Why what the server says of a record's standing may be out of date.
    pub(crate) fn staleness(&self) -> Option<String> {
        let (status, reason) = self.http.health()?;
        match status {
            403 | 404 => Some("this is a static copy".into()),
            200 | 503 if reason.trim() != "ok" => {
                Some(format!("this server is unwell ({})", shorten(reason.trim(), 200)))
            }
            _ => None,
        }
    }

    /// Like [`Client::get`], and proves that each entry is in the pinned log.
    pub fn verify(&self, name: Name) -> Result<Bundle, Error> {
        // Fetch the record before the checkpoint, so that the checkpoint covers its entries. But
        // report a bad checkpoint first, since a rollback would explain a missing record.
        let signed = match self.get(name) {
            Err(error @ Error::Unreachable { .. }) => return Err(error),
            signed => signed,
        };
        let last = signed.as_ref().ok().and_then(|signed| signed.entries.last());
        let (log_key, checkpoint) = self.checkpoint_covering(last.map_or(0, |it| it.index + 1))?;
        let (signed, site) = (signed?, self.site());
        let prover = Prover::new(&site, &checkpoint);
        let proofs = signed.entries.iter().map(|entry| prover.include(entry));
        let proofs = proofs.collect::<Result<_, _>>()?;
        Ok(Bundle { log_key, signed, proofs })
    }

    /// How an entry does less than its signer may have meant, by the commons' word.
    pub(crate) fn caveats(&self, index: u64) -> Result<Vec<String>, Error> {
        Ok(self.http.get_json::<Caveats>(&format!("api/receipts/{index}"))?.caveats)
    }

    /// What the commons says about a record, unchecked.
    pub(crate) fn describe(&self, name: Name) -> Result<Description, Error> {
        self.http.get_json(&format!("api/records/{name}"))
    }

    /// Like `describe`, with the next page of one of its lists.
    pub(crate) fn describe_from(
        &self,
        name: Name,
        list: &str,
        cursor: &str,
    ) -> Result<Description, Error> {
        let query = super::search::query([("list", list), ("cursor", cursor)]);
        self.http.get_json(&format!("api/records/{name}?{query}"))
    }

    /// A static copy has no API, but its tiles hold every entry.
    fn get_from_static_copy(&self, name: Name) -> Result<Option<SignedRecord>, Error> {
        let site = self.site();
        let Some(record) = site.record(name)? else {
            // A takedown leaves the record's page, and nothing else.
            let page = format!("r/{name}/index.html");
            let detail = format!("Only its page is left, which says why: {}/{page}", self.server());
            let taken_down = |_| Err(Problem::new(Code::TakenDown, detail).into());
            return if_served(self.http.get(&page))?.map_or(Ok(None), taken_down);
        };
        let size = site.checkpoint(&site.log_key()?)?.size();
        let entries = site.find(size, |entry| entry.name == name)?;
        let digest = if_served(self.http.get_json(&format!("r/{name}/standing.json")))?;
        self.checked(name, record, entries, false, digest).map(Some)
    }
}
