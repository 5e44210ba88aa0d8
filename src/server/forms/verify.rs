//! Finds the record that a file, a name or an address stands for, and says who has signed it.

use axum::extract::State;
use axum::response::Response;
use percent_encoding::percent_decode_str;
use url::Url;

use super::{Form, again, fault};
use crate::commons::{Activity, Address, Commons, Paging};
use crate::identity::Key;
use crate::record::{FileError, Name, Record, read_file};
use crate::server::{App, reply};
use crate::templates::Site;
use crate::templates::form::Faults;
use crate::templates::verify::{self, Given, Identified, Presence};
use crate::wire::{Code, Problem};

pub async fn open(site: Site) -> Response {
    reply::page(verify::form(&site, "", &Faults::default()))
}

pub async fn submit(
    State(app): State<App>,
    site: Site,
    from: Address,
    mut form: Form,
) -> Result<Response, Problem> {
    app.commons.quota().spend(Activity::Preview, from)?;
    let (file, pasted) = (form.take_bytes("file"), form.take_bytes("record"));
    let page = app.commons.blocking(move |commons| {
        let text = String::from_utf8_lossy(&pasted);
        let (field, identified) = match file.is_empty() {
            true => ("record", look_up(commons, &site, &text).unwrap_or_else(|| read(&pasted))),
            false => ("file", read(&file)),
        };
        Ok(match identified {
            Ok((name, given)) => {
                let presence = presence(commons, name)?;
                reply::page(verify::result(&site, &Identified { name, given, presence }))
            }
            Err(Unidentified::Altered(uncovered)) => {
                let problem =
                    fault(Code::InvalidRecord, field, FileError::Uncovered(uncovered.clone()));
                again(problem, None, |_| verify::altered(&site, &uncovered))
            }
            Err(Unidentified::Faulty(why)) => {
                let problem = fault(Code::InvalidRecord, field, why);
                again(problem, None, |faults| verify::form(&site, &text, faults))
            }
        })
    });
    page.await
}

enum Unidentified {
    /// It states Cairn's format, and holds these things that are in no field.
    Altered(Vec<String>),
    Faulty(String),
}

type Identification = Result<(Name, Given), Unidentified>;

fn faulty(why: impl ToString) -> Unidentified {
    Unidentified::Faulty(why.to_string())
}

/// `None` unless the text is just a name, its first digits, an address or a key. Nothing is fetched.
fn look_up(commons: &Commons, site: &Site, text: &str) -> Option<Identification> {
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() || text.starts_with('{') || text.contains(char::is_whitespace) {
        return None;
    }
    if Key::from_did(text).is_ok() {
        return Some(Err(faulty("this is a key, and not a record: look it up under Keys")));
    }
    if text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Some(complete(commons, text).map(|name| (name, Given::Name)));
    }
    let here = Url::parse(site.base.as_deref()?).ok()?;
    // Some address bars leave the scheme out.
    let address = match text.contains("://") || text.starts_with('/') {
        true => here.join(text).ok()?,
        false if text.contains('/') => here.join(&format!("//{text}")).ok()?,
        false => return None,
    };
    let given = if address.origin() == here.origin() { Given::Name } else { Given::ForeignAddress };
    Some(name_in(commons, address.path()).map(|name| (name, given)))
}

fn name_in(commons: &Commons, path: &str) -> Result<Name, Unidentified> {
    if let Some((key, file)) = path.split_once("/id/").and_then(|it| it.1.split_once("/at/")) {
        let [key, file] = [key, file].map(|part| percent_decode_str(part).decode_utf8_lossy());
        let key = Key::from_did(&key).map_err(faulty)?;
        let file = file.trim_end_matches('/').parse().map_err(faulty)?;
        return commons.lesson_at(key, &file).map_err(|problem| faulty(problem.detail()));
    }
    let (_, rest) = (path.rsplit_once("/r/").or_else(|| path.rsplit_once("/api/records/")))
        .ok_or_else(|| faulty("this is not a record's address, which has /r/ and then a name"))?;
    complete(commons, rest.split(['.', '/']).next().unwrap_or(rest))
}

fn complete(commons: &Commons, digits: &str) -> Result<Name, Unidentified> {
    let name = Name::from_reference(digits).or_else(|_| commons.complete(digits));
    name.map_err(|problem| faulty(problem.detail()))
}

fn read(bytes: &[u8]) -> Identification {
    if let Ok(record) = Record::parse(bytes) {
        return Ok((record.name(), Given::Exact));
    }
    let unread = |error| match error {
        FileError::Uncovered(parts) => Unidentified::Altered(parts),
        other => faulty(other),
    };
    let file = read_file(bytes, None).map_err(unread)?;
    if file.draft.given("format").iter().any(|format| format.starts_with("cairn-bundle/")) {
        return Err(faulty("this is a bundle: check it with `cairn verify FILE`"));
    }
    let uncovered = file.uncovered().map_err(unread)?;
    Ok((file.draft.normalise().map_err(faulty)?.name(), Given::Draft { uncovered }))
}

fn presence(commons: &Commons, name: Name) -> Result<Presence, Problem> {
    match commons.details(name, Paging::default()) {
        Ok(details) => Ok(Presence::Here(details.into())),
        Err(problem) if problem.code() == Some(Code::NotFound) => Ok(Presence::Absent),
        Err(problem) if problem.code() == Some(Code::TakenDown) => Ok(Presence::Erased),
        Err(problem) => Err(problem),
    }
}
