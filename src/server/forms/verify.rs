//! Names a pasted or uploaded record, and says who has signed it.

use axum::extract::State;
use axum::response::Response;

use super::{Form, again, fault};
use crate::commons::{Activity, Address, Commons, Paging};
use crate::record::{Name, Record, read_file};
use crate::server::{App, reply};
use crate::templates::Site;
use crate::templates::form::Faults;
use crate::templates::verify::{self, Identified, Whereabouts};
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
        let named = if file.is_empty() { name(&pasted, "record") } else { name(&file, "file") };
        Ok(match named {
            Ok((name, exact)) => {
                let whereabouts = whereabouts(commons, name)?;
                reply::page(verify::result(&site, &Identified { name, exact, whereabouts }))
            }
            Err(problem) => again(problem, |faults| {
                verify::form(&site, &String::from_utf8_lossy(&pasted), faults)
            }),
        })
    });
    page.await
}

/// The name, and whether these are the very bytes that have it.
fn name(bytes: &[u8], field: &str) -> Result<(Name, bool), Problem> {
    if let Ok(record) = Record::parse(bytes) {
        return Ok((record.name(), true));
    }
    let refuse = |error: &dyn std::fmt::Display| fault(Code::InvalidRecord, field, error);
    let file = read_file(bytes, None).map_err(|error| refuse(&error))?;
    Ok((file.draft.normalise().map_err(|error| refuse(&error))?.name(), false))
}

fn whereabouts(commons: &Commons, name: Name) -> Result<Whereabouts, Problem> {
    match commons.dossier(name, Paging::default()) {
        Ok(dossier) => Ok(Whereabouts::Here(dossier.into())),
        Err(problem) if problem.code() == Some(Code::NotFound) => Ok(Whereabouts::Absent),
        Err(problem) if problem.code() == Some(Code::TakenDown) => Ok(Whereabouts::Erased),
        Err(problem) => Err(problem),
    }
}
