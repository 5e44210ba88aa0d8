//! Where libpq looks for what an address leaves out: a service file, the `PG*` variables and the
//! password file.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::error::BadUrl;
use super::parameters::{KNOWN, Parameters};

/// Variables and the home folder, held apart from the process so that tests can give their own.
#[derive(Default)]
pub struct Environment {
    pub variables: HashMap<String, String>,
    pub home: Option<PathBuf>,
}

impl Environment {
    pub fn of_this_process() -> Self {
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self { variables: variables.collect(), home: dirs::home_dir() }
    }

    /// Fills in what the address leaves out, first from its service file and then from the
    /// variables.
    pub fn complete(&self, mut given: Parameters) -> Result<Parameters, BadUrl> {
        let mut inherited = Parameters::default();
        // An old spelling, which PGSSLMODE overrules.
        if let Some(required) = self.variables.get("PGREQUIRESSL") {
            inherited.set("requiressl", required)?;
        }
        for (name, variable) in KNOWN {
            if let Some(value) = variable.and_then(|variable| self.variables.get(variable)) {
                inherited.set(name, value)?;
            }
        }
        if let Some(service) = given.get("service").or(inherited.get("service")) {
            given.fill_from(self.service(service)?);
        }
        given.fill_from(inherited);
        Ok(given)
    }

    /// A file in the home folder, if it is there.
    pub fn in_home(&self, file: &str) -> Option<PathBuf> {
        self.home.as_ref().map(|home| home.join(file)).filter(|path| path.is_file())
    }

    /// The password file's answer for a host, a port, a database and a user.
    pub fn password(&self, parameters: &Parameters, login: [&str; 4]) -> Option<String> {
        let path = parameters.get("passfile").map(PathBuf::from).or(self.in_home(".pgpass"))?;
        // Like libpq, it passes over a file that others can read.
        path.metadata().ok().filter(|file| file.permissions().mode() & 0o077 == 0)?;
        let text = std::fs::read_to_string(path).ok()?;
        text.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
            let fields = password_fields(line);
            let fits = fields.iter().zip(login).all(|(field, part)| field == "*" || field == part);
            fields.into_iter().nth(login.len()).filter(|_| fits)
        })
    }

    fn service(&self, service: &str) -> Result<Parameters, BadUrl> {
        let variable = |name| self.variables.get(name).map(PathBuf::from);
        let own = variable("PGSERVICEFILE").or(self.in_home(".pg_service.conf"));
        let shared = variable("PGSYSCONFDIR").unwrap_or("/etc/postgresql-common".into());
        for path in own.into_iter().chain([shared.join("pg_service.conf")]) {
            if let Some(parameters) = service_in(&path, service)? {
                return Ok(parameters);
            }
        }
        Err(BadUrl::File { name: "service", why: format!("no service file defines {service}") })
    }
}

fn service_in(path: &Path, service: &str) -> Result<Option<Parameters>, BadUrl> {
    let wrong = |why: &dyn std::fmt::Display| BadUrl::File {
        name: "service",
        why: format!("{}: {why}", path.display()),
    };
    let text = crate::plumbing::durable::if_present(std::fs::read_to_string(path));
    let text = text.map_err(|error| wrong(&error))?.unwrap_or_default();
    let mut lines = text.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
    if !lines.any(|line| line.starts_with(&format!("[{service}]"))) {
        return Ok(None);
    }
    let mut parameters = Parameters::default();
    for line in lines.take_while(|line| !line.starts_with('[')) {
        let (name, value) = line.split_once('=').ok_or_else(|| wrong(&"a line has no ="))?;
        // As in libpq, the first of two lines counts.
        let mut one = Parameters::default();
        one.set(name.trim(), value.trim())?;
        parameters.fill_from(one);
    }
    Ok(Some(parameters))
}

/// Splits a line of the password file at its colons. A backslash escapes a colon or a backslash.
fn password_fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.extend(characters.next()),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}
