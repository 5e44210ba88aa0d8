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

/// How long to wait for each of two commons. If one hangs, the other's answer must still arrive
/// before the MCP host gives up.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// Joins the two commons' cursors into one. No cursor contains it.
const CURSOR_SEPARATOR: char = '~';
const LONGEST_FAILURE_TEXT: usize = 500;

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
        // The log key belongs to the first commons. So do the token and the headers, which
        // `client_of` leaves out.
        let mut keyless = options.clone();
        keyless.log_key = None;
        let also = keyless.client_of(also).map_err(|failure| failure.about("--also"))?;
        let retries = options.retries.min(1);
        Ok(Self { own: own.with_retries(retries), also: Some(also.with_retries(retries)) })
    }

    pub fn search(&self, search: &Search) -> Result<Hits, Refusal> {
        let Some(also) = &self.also else { return Ok(self.own.list(search.parameters())?.into()) };
        // A commons whose part of a cursor is empty has no more pages.
        let cursors = match search.cursor().map(|both| both.split_once(CURSOR_SEPARATOR)) {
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
        let next = (next != ["", ""]).then(|| format!("{}{CURSOR_SEPARATOR}{}", next[0], next[1]));
        let (mut pages, mut warnings) = (Vec::new(), Vec::new());
        for (client, answer) in [(&self.own, own), (also, other)] {
            match answer {
                Some(Ok(page)) => pages.push((client.server(), page)),
                Some(Err(error)) => warnings.push(failure_text(client, "searched", &error)),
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
        let description = self.describe(from, signed.record())?;
        if signed
            .entries()
            .first()
            .is_none_or(|first| first.signer != description.backing.publisher.key)
        {
            return Err(Refusal::new("the commons names a publisher whose signature is not first"));
        }
        let reading = get.answer(signed.record(), description)?.verified();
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
        let description =
            start(from, move |client| client.describe(name))().and_then(without_trust);
        description.map_err(|error| Refusal::quoting(failure_text(from, "read", &error)))
    }

    /// If `name` is a URL, only its digits are used, so the model cannot make this process call
    /// another server.
    fn fetch(&self, name: &str) -> Result<Fetched<'_>, Refusal> {
        let digits = target::digits(name)?;
        let verify = |digits: String| move |it: &Client| it.verify(it.resolve(&digits)?);
        let found = |bundle, from, warning| Fetched { bundle, from, warning };
        let Some(also) = &self.also else {
            return Ok(found(verify(digits.into())(&self.own)?, &self.own, None));
        };
        // The second commons is asked only if the first lacks the record or is unavailable. A
        // record that the first has taken down, or that fails verification, is not fetched from the
        // second.
        let warning = match start(&self.own, verify(digits.into()))() {
            Ok(bundle) => return Ok(found(bundle, &self.own, None)),
            Err(Error::Refused(it)) if it.code() == Some(Code::NotFound) => None,
            Err(error) if is_unavailable(&error) => Some(failure_text(&self.own, "asked", &error)),
            Err(error) => return Err(error.into()),
        };
        match start(also, verify(digits.into()))() {
            Ok(bundle) => Ok(found(bundle, also, warning)),
            Err(error) => {
                let first =
                    warning.unwrap_or_else(|| format!("It is not in {}.", self.own.server()));
                Err(Refusal::quoting(format!("{first}\n{}", failure_text(also, "read", &error))))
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
    let ((sender, answer), deadline) = (mpsc::channel(), Instant::now() + ANSWER_TIMEOUT);
    std::thread::spawn(move || drop(sender.send(request(&client))));
    move || {
        answer.recv_timeout(deadline.saturating_duration_since(Instant::now())).unwrap_or_else(
            |_| {
                let cause = format!("no answer in {} s", ANSWER_TIMEOUT.as_secs());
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

fn failure_text(client: &Client, verb: &str, error: &Error) -> String {
    let why = error.to_string();
    format!("{} could not be {verb}: {}", client.server(), shorten(&why, LONGEST_FAILURE_TEXT))
}

/// Clears every mark of trust in a reply from the second commons, since the user has not chosen
/// whom that one trusts. All such fields are called `trusted`, and clearing them by name also
/// covers any that are added later.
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
