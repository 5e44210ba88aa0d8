//! Names a pasted or uploaded record, and says who has signed it.

use axum::extract::State;
use axum::response::Response;

use super::{Form, again, fault};
use crate::commons::{Activity, Address, Commons, Paging};
use crate::record::{FileError, Name, Record, read_file};
use crate::server::{App, reply};
use crate::templates::Site;
use crate::templates::form::Faults;
use crate::templates::verify::{self, Given, Identified, Whereabouts};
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
        let (field, bytes) = if file.is_empty() { ("record", &pasted) } else { ("file", &file) };
        Ok(match read(bytes) {
            Ok((name, given)) => {
                let whereabouts = whereabouts(commons, name)?;
                reply::page(verify::result(&site, &Identified { name, given, whereabouts }))
            }
            Err(Unread::Altered(uncovered)) => {
                let problem =
                    fault(Code::InvalidRecord, field, FileError::Uncovered(uncovered.clone()));
                again(problem, None, |_| verify::altered(&site, &uncovered))
            }
            Err(Unread::Faulty(why)) => {
                again(fault(Code::InvalidRecord, field, why), None, |faults| {
                    verify::form(&site, &String::from_utf8_lossy(&pasted), faults)
                })
            }
        })
    });
    page.await
}

enum Unread {
    /// It states Cairn's format, and holds these things that are in no field.
    Altered(Vec<String>),
    Faulty(String),
}

fn read(bytes: &[u8]) -> Result<(Name, Given), Unread> {
    if let Ok(record) = Record::parse(bytes) {
        return Ok((record.name(), Given::Exact));
    }
    let unread = |error| match error {
        FileError::Uncovered(parts) => Unread::Altered(parts),
        other => Unread::Faulty(other.to_string()),
    };
    let file = read_file(bytes, None).map_err(unread)?;
    if file.draft.given("format").iter().any(|format| format.starts_with("cairn-bundle/")) {
        return Err(Unread::Faulty("this is a bundle: check it with `cairn verify FILE`".into()));
    }
    let uncovered = file.uncovered().map_err(unread)?;
    let record = file.draft.normalise().map_err(|error| Unread::Faulty(error.to_string()))?;
    Ok((record.name(), Given::Draft { uncovered }))
}

fn whereabouts(commons: &Commons, name: Name) -> Result<Whereabouts, Problem> {
    match commons.details(name, Paging::default()) {
        Ok(details) => Ok(Whereabouts::Here(details.into())),
        Err(problem) if problem.code() == Some(Code::NotFound) => Ok(Whereabouts::Absent),
        Err(problem) if problem.code() == Some(Code::TakenDown) => Ok(Whereabouts::Erased),
        Err(problem) => Err(problem),
    }
}
