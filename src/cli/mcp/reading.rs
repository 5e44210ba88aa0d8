//! Searching and reading the user's commons and, with `--also`, a second one.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::cli::{Failure, Options, target};
use crate::client::http::is_same_server;
use crate::client::{Bundle, Client, Error};
use crate::record::Record;
use crate::record::visible::shorten;
use crate::tools::{Get, Hits, Reading, Refusal, Search};
use crate::wire::{Code, Description, Problem, Results};

/// With two commons, one that hangs must not keep the other's answer past the host's own time-out.
const PATIENCE: Duration = Duration::from_secs(10);
/// Parts the two commons' cursors in one. Neither has it.
const BETWEEN_CURSORS: char = '~';
const LONGEST_COMPLAINT: usize = 500;

pub struct Sources {
    own: Client,
    also: Option<Client>,
}

/// A verified record, and where it was found.
struct Fetched<'a> {
    bundle: Bundle,
    from: &'a Client,
    warning: Option<String>,
}

impl Sources {
    pub fn new(options: &Options, also: Option<&str>) -> Result<Self, Failure> {
        let own = options.client()?;
        let Some(also) = also else { return Ok(Self { own, also: None }) };
        if is_same_server(also, own.server()) {
            return Err(Failure::usage("--also names the same commons as --server"));
        }
        // The token, the headers and the log key are all the first commons'.
        let mut keyless = options.clone();
        keyless.log_key = None;
        let also = keyless.client_of(also).map_err(|failure| failure.about("--also"))?;
        let retries = options.retries.min(1);
        Ok(Self { own: own.with_retries(retries), also: Some(also.with_retries(retries)) })
    }

    pub fn search(&self, search: &Search) -> Result<Hits, Refusal> {
        let Some(also) = &self.also else { return Ok(self.own.list(search.parameters())?.into()) };
        // A commons whose part of a cursor is empty has no more pages.
        let cursors = match search.cursor().map(|both| both.split_once(BETWEEN_CURSORS)) {
            None => [Some(""); 2],
            Some(Some(pair)) => <[_; 2]>::from(pair).map(|it| Some(it).filter(|it| !it.is_empty())),
            Some(None) => {
                return Err(Problem::new(Code::Malformed, "cursor: pass `next` unchanged.").into());
            }
        };
        let asked = [(&self.own, cursors[0]), (also, cursors[1])].map(|(client, cursor)| {
            let search = search.at(cursor?);
            Some(start(client, move |client| client.list(search.parameters())))
        });
        let [own, other] = asked.map(|answer| answer.map(|wait| wait()));
        let other = other.map(|page| page.and_then(without_trust));

        let next = [&own, &other].map(next_cursor);
        let next = (next != ["", ""]).then(|| format!("{}{BETWEEN_CURSORS}{}", next[0], next[1]));
        let (mut pages, mut warnings) = (Vec::new(), Vec::new());
        for (client, answer) in [(&self.own, own), (also, other)] {
            match answer {
                Some(Ok(page)) => pages.push((client.server(), page)),
                Some(Err(error)) => warnings.push(complaint(client, "searched", &error)),
                None => {}
            }
        }
        if pages.is_empty() && !warnings.is_empty() {
            return Err(Refusal::quoting(warnings.join("\n")));
        }
        Ok(Hits::merged(pages, next, warnings))
    }

    pub fn get(&self, get: &Get) -> Result<Reading, Refusal> {
        let Fetched { bundle, from, warning } = self.fetch(&get.name)?;
        let signed = bundle.signed();
        let said = self.describe(from, signed.record())?;
        if signed.entries().first().is_none_or(|first| first.signer != said.backing.publisher.key) {
            return Err(Refusal::new("the commons names a publisher whose signature is not first"));
        }
        let reading = get.answer(signed.record(), said)?.verified();
        Ok(if self.also.is_some() { reading.found_in(from.server(), warning) } else { reading })
    }

    pub fn record(&self, name: &str) -> Result<Record, Refusal> {
        Ok(self.fetch(name)?.bundle.signed().record().clone())
    }

    fn describe(&self, from: &Client, record: &Record) -> Result<Description, Refusal> {
        let name = record.name();
        if from.server() == self.own.server() {
            return Ok(from.describe(name)?);
        }
        let said = start(from, move |client| client.describe(name))().and_then(without_trust);
        said.map_err(|error| Refusal::quoting(complaint(from, "read", &error)))
    }

    /// A URL only spells a name: the model cannot send this process to another server.
    fn fetch(&self, name: &str) -> Result<Fetched<'_>, Refusal> {
        let digits = target::digits(name)?;
        let verify = |digits: String| move |it: &Client| it.verify(it.resolve(&digits)?);
        let found = |bundle, from, warning| Fetched { bundle, from, warning };
        let Some(also) = &self.also else {
            return Ok(found(verify(digits.into())(&self.own)?, &self.own, None));
        };
        // The second is asked only if the first lacks the record or cannot say. What the first has
        // taken down, or serves falsely, is not fetched from elsewhere.
        let warning = match start(&self.own, verify(digits.into()))() {
            Ok(bundle) => return Ok(found(bundle, &self.own, None)),
            Err(Error::Refused(it)) if it.code() == Some(Code::NotFound) => None,
            Err(error) if is_unavailable(&error) => Some(complaint(&self.own, "asked", &error)),
            Err(error) => return Err(error.into()),
        };
        match start(also, verify(digits.into()))() {
            Ok(bundle) => Ok(found(bundle, also, warning)),
            Err(error) => {
                let first =
                    warning.unwrap_or_else(|| format!("It is not in {}.", self.own.server()));
                Err(Refusal::quoting(format!("{first}\n{}", complaint(also, "read", &error))))
            }
        }
    }
}

/// Begins a request on a thread of its own, and returns a function that waits for the answer.
fn start<T: Send + 'static, F: FnOnce(&Client) -> Result<T, Error> + Send + 'static>(
    client: &Client,
    request: F,
) -> impl FnOnce() -> Result<T, Error> + use<T, F> {
    let (server, client) = (client.server().to_owned(), client.clone());
    let ((sender, answer), deadline) = (mpsc::channel(), Instant::now() + PATIENCE);
    std::thread::spawn(move || drop(sender.send(request(&client))));
    move || {
        answer.recv_timeout(deadline.saturating_duration_since(Instant::now())).unwrap_or_else(
            |_| {
                let cause = format!("no answer in {} s", PATIENCE.as_secs());
                Err(Error::Unreachable { server, cause, retry_after: None })
            },
        )
    }
}

fn next_cursor(answer: &Option<Result<Results, Error>>) -> &str {
    match answer {
        Some(Ok(page)) => page.next.as_deref().unwrap_or_default(),
        _ => "",
    }
}

fn is_unavailable(error: &Error) -> bool {
    match error {
        Error::Refused(problem) => problem.code() == Some(Code::Unauthorized),
        _ => matches!(error, Error::Unreachable { .. }),
    }
}

fn complaint(client: &Client, verb: &str, error: &Error) -> String {
    let why = error.to_string();
    format!("{} could not be {verb}: {}", client.server(), shorten(&why, LONGEST_COMPLAINT))
}

/// Whom another commons trusts says nothing of whom the user's does. Every mark of trust in a reply
/// is a field called `trusted`, so they are cleared by that name, and none can be forgotten.
fn without_trust<T: Serialize + DeserializeOwned>(reply: T) -> Result<T, Error> {
    fn clear(json: &mut Json, is_trust: bool) {
        match json {
            Json::Bool(mark) if is_trust => *mark = false,
            Json::Number(count) if is_trust => *count = 0.into(),
            Json::Array(items) => items.iter_mut().for_each(|item| clear(item, is_trust)),
            Json::Object(fields) => {
                fields.iter_mut().for_each(|(key, it)| clear(it, is_trust || key == "trusted"));
            }
            _ => {}
        }
    }
    let cleared = serde_json::to_value(reply).and_then(|mut json| {
        clear(&mut json, false);
        serde_json::from_str(&json.to_string())
    });
    cleared.map_err(|why| Error::unverified("the reply", why))
}
