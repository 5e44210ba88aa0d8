//! Envelopes on disk, from before they are sent until the commons has answered.
//!
//! Each letter is one file, named for its record and signer, so queueing it again changes nothing.
//! The answer is synced to `receipts/` or `dead/` before the letter is removed from `outbox/`.
//! After a crash in between, it is sent again and gets the same receipt. A record that was refused
//! as taken down, or for holding a credential, is not kept at all.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Error, home};
use crate::identity::{Key, Signature};
use crate::log::Entry;
use crate::plumbing::durable::{self, if_present};
use crate::record::{Name, Record, credentials};
use crate::wire::{Code, Envelope, Problem};

const WAITING: &str = "outbox";
const DEAD: &str = "dead";
const RECEIPTS: &str = "receipts";

/// What is on its way to one commons, and what came back.
#[derive(Debug, Clone)]
pub struct Outbox(PathBuf);

/// An envelope in the outbox.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Letter {
    pub envelope: Envelope,
    /// Why the commons refused it for good, if it is a dead letter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
    /// Nanoseconds since 1970, which order the letters.
    queued: u64,
}

#[derive(Deserialize)]
struct Written {
    envelope: Signed,
    problem: Option<Problem>,
    queued: u64,
}

/// An envelope whose record is not validated, since a later release that shares this outbox may
/// have written it.
#[derive(Deserialize)]
struct Signed {
    record: Record,
    signer: Key,
    signature: Signature,
    idempotency_key: Option<String>,
}

impl Letter {
    /// Refuses a record that holds a credential, so that it is neither copied nor sent.
    pub fn new(envelope: Envelope) -> Result<Self, Problem> {
        Self::screen(&envelope.record)?;
        Ok(Self::unscreened(envelope))
    }

    pub(super) fn unscreened(envelope: Envelope) -> Self {
        Self { envelope, problem: None, queued: 0 }
    }

    pub(crate) fn screen(record: &Record) -> Result<(), Problem> {
        match credentials::find(record) {
            found if found.is_empty() => Ok(()),
            found => Err(Problem::in_fields(Code::SecretFound, found)),
        }
    }

    /// Whether a letter that gets this refusal is forgotten, since its text must not be kept.
    pub(crate) fn is_dropped_for(problem: &Problem) -> bool {
        matches!(problem.code(), Some(Code::TakenDown | Code::SecretFound))
    }

    fn file_name(&self) -> String {
        file_name(self.envelope.record.name(), self.envelope.signer)
    }

    fn file(&self) -> (String, Vec<u8>) {
        (self.file_name(), serde_json::to_vec(self).expect("a letter has only strings and numbers"))
    }

    fn parse(bytes: &[u8]) -> Result<Self, Box<dyn std::error::Error>> {
        let Written { envelope, problem, queued } = serde_json::from_slice(bytes)?;
        let Signed { record, signer, signature, idempotency_key } = envelope;
        let idempotency_key = idempotency_key.map(|key| key.parse()).transpose()?;
        Ok(Self {
            envelope: Envelope { record, signer, signature, idempotency_key },
            problem,
            queued,
        })
    }
}

impl Outbox {
    pub(super) fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    /// Letters that have had no answer, oldest first.
    pub fn waiting(&self) -> Result<Vec<Letter>, Error> {
        self.letters(WAITING)
    }

    /// Letters that were refused for good, oldest first.
    pub fn dead(&self) -> Result<Vec<Letter>, Error> {
        let mut letters = self.letters(DEAD)?;
        // Earlier releases kept letters whose text must not be kept. Remove any that they left.
        for letter in
            letters.extract_if(.., |it| it.problem.as_ref().is_some_and(Letter::is_dropped_for))
        {
            self.remove(DEAD, &letter)?;
        }
        Ok(letters)
    }

    /// Forgets a letter, waiting or dead.
    pub fn discard(&self, letter: &Letter) -> Result<(), Error> {
        self.remove(WAITING, letter)?;
        self.remove(DEAD, letter)
    }

    /// The receipt that was kept when `signer` published `name` from here.
    pub fn receipt(&self, name: Name, signer: Key) -> Result<Option<Entry>, Error> {
        let path = self.0.join(RECEIPTS).join(file_name(name, signer));
        let receipt = home::read(&path)?.map(|bytes| serde_json::from_slice(&bytes));
        receipt.transpose().map_err(|why| Error::unverified(path.display(), why))
    }

    pub(crate) fn count_waiting(&self) -> Result<usize, Error> {
        Ok(home::list(&self.0.join(WAITING))?.len())
    }

    pub(super) fn queue(&self, letters: &mut [Letter]) -> Result<(), Error> {
        let now = u64::try_from(jiff::Timestamp::now().as_nanosecond()).unwrap_or(0);
        for (queued, letter) in (now..).zip(letters.iter_mut()) {
            letter.problem = None;
            if letter.queued == 0 {
                letter.queued = queued;
            }
        }
        self.write(WAITING, letters.iter().map(Letter::file))?;
        letters.iter().try_for_each(|letter| self.remove(DEAD, letter))
    }

    pub(super) fn settle<'a>(
        &self,
        answers: impl Iterator<Item = (&'a Letter, Result<&'a Entry, &'a Problem>)> + Clone,
    ) -> Result<(), Error> {
        let (mut receipts, mut dead, mut unwanted) = (Vec::new(), Vec::new(), Vec::new());
        for (letter, answer) in answers.clone() {
            match answer {
                Ok(entry) => receipts.push((letter.file_name(), entry.to_json().into_bytes())),
                Err(problem) if Letter::is_dropped_for(problem) => {
                    unwanted.push(letter.envelope.record.name())
                }
                Err(problem) => {
                    dead.push(Letter { problem: Some(problem.clone()), ..letter.clone() }.file())
                }
            }
        }
        self.write(RECEIPTS, receipts)?;
        self.write(DEAD, dead)?;
        // Another key's letter may hold the same record, and have been refused for another reason.
        for copy in if unwanted.is_empty() { Vec::new() } else { self.dead()? } {
            if unwanted.contains(&copy.envelope.record.name()) {
                self.remove(DEAD, &copy)?;
            }
        }
        answers.into_iter().try_for_each(|(letter, _)| self.remove(WAITING, letter))
    }

    /// Writes the files. One that already has these bytes is skipped, which saves a sync.
    fn write(
        &self,
        folder: &str,
        files: impl IntoIterator<Item = (String, Vec<u8>)>,
    ) -> Result<(), Error> {
        let folder = self.0.join(folder);
        let differs = |(name, bytes): &(String, Vec<u8>)| {
            !fs::read(folder.join(name)).is_ok_and(|held| held == *bytes)
        };
        let files: Vec<_> = files.into_iter().filter(differs).collect();
        durable::replace_all(&folder, &files).map_err(Error::at(&folder))
    }

    fn remove(&self, folder: &str, letter: &Letter) -> Result<(), Error> {
        let path = self.0.join(folder).join(letter.file_name());
        if_present(fs::remove_file(&path)).map(drop).map_err(Error::at(&path))
    }

    fn letters(&self, folder: &str) -> Result<Vec<Letter>, Error> {
        let mut letters = Vec::new();
        for path in home::list(&self.0.join(folder))? {
            // Another process may have had its answer since the folder was listed.
            let Some(bytes) = home::read(&path)? else { continue };
            letters.push(Letter::parse(&bytes).map_err(|why| not_a_letter(&path, &*why))?);
        }
        letters.sort_by_key(|letter| letter.queued);
        Ok(letters)
    }
}

fn file_name(name: Name, signer: Key) -> String {
    format!("{name}-{}.json", signer.fingerprint())
}

fn not_a_letter(path: &Path, why: &dyn std::error::Error) -> Error {
    Error::unverified(path.display(), format_args!("not a letter ({why}): move it away"))
}
