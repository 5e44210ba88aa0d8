//! Names a pasted or uploaded record, and says who has signed it.

use axum::extract::State;
use axum::response::Response;

use super::{Form, again, fault};
use crate::commons::{Activity, Address, Commons, Paging};
use crate::record::{Name, Record, read_file};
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
        let given = if file.is_empty() { read(&pasted, "record") } else { read(&file, "file") };
        Ok(match given {
            Ok((name, given)) => {
                let whereabouts = whereabouts(commons, name)?;
                reply::page(verify::result(&site, &Identified { name, given, whereabouts }))
            }
            Err(problem) => again(problem, None, |faults| {
                verify::form(&site, &String::from_utf8_lossy(&pasted), faults)
            }),
        })
    });
    page.await
}

fn read(bytes: &[u8], field: &str) -> Result<(Name, Given), Problem> {
    if let Ok(record) = Record::parse(bytes) {
        return Ok((record.name(), Given::Exact));
    }
    let refuse = |error: &dyn std::fmt::Display| fault(Code::InvalidRecord, field, error);
    let file = read_file(bytes, None).map_err(|error| refuse(&error))?;
    let uncovered = file.uncovered().map_err(|error| refuse(&error))?;
    let record = file.draft.normalise().map_err(|error| refuse(&error))?;
    Ok((record.name(), Given::Draft { uncovered }))
}

fn whereabouts(commons: &Commons, name: Name) -> Result<Whereabouts, Problem> {
    match commons.dossier(name, Paging::default()) {
        Ok(dossier) => Ok(Whereabouts::Here(dossier.into())),
        Err(problem) if problem.code() == Some(Code::NotFound) => Ok(Whereabouts::Absent),
        Err(problem) if problem.code() == Some(Code::TakenDown) => Ok(Whereabouts::Erased),
        Err(problem) => Err(problem),
    }
}
