//! libpq's connection parameters, read from either of its spellings:
//!
//! ```text
//! postgres://cairn@one:5432,two:5433/commons?target_session_attrs=read-write
//! host=one,two port=5432,5433 user=cairn dbname=commons options='-c search_path=cairn'
//! ```

use std::collections::BTreeMap;
use std::str::FromStr;

use itertools::Itertools;
use percent_encoding::percent_decode_str;

use super::error::BadUrl;

/// Every parameter of libpq 18, and the variable that gives its default.
pub const KNOWN: &[(&str, Option<&str>)] = &[
    ("application_name", Some("PGAPPNAME")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("client_encoding", Some("PGCLIENTENCODING")),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("dbname", Some("PGDATABASE")),
    ("fallback_application_name", None),
    ("gssdelegation", Some("PGGSSDELEGATION")),
    ("gssencmode", Some("PGGSSENCMODE")),
    ("gsslib", Some("PGGSSLIB")),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("keepalives", None),
    ("keepalives_count", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("krbsrvname", Some("PGKRBSRVNAME")),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    ("max_protocol_version", Some("PGMAXPROTOCOLVERSION")),
    ("min_protocol_version", Some("PGMINPROTOCOLVERSION")),
    ("oauth_client_id", None),
    ("oauth_client_secret", None),
    ("oauth_issuer", None),
    ("oauth_scope", None),
    ("options", Some("PGOPTIONS")),
    ("passfile", Some("PGPASSFILE")),
    ("password", Some("PGPASSWORD")),
    ("port", Some("PGPORT")),
    ("replication", None),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("requirepeer", Some("PGREQUIREPEER")),
    ("scram_client_key", None),
    ("scram_server_key", None),
    ("service", Some("PGSERVICE")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslcertmode", Some("PGSSLCERTMODE")),
    ("sslcompression", Some("PGSSLCOMPRESSION")),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslkeylogfile", None),
    ("sslmode", Some("PGSSLMODE")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslpassword", None),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslsni", Some("PGSSLSNI")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("tcp_user_timeout", None),
    ("user", Some("PGUSER")),
];

/// Parameters by name. An empty value counts as not given, but it still blocks a default from a
/// service file or a variable.
#[derive(Default)]
pub struct Parameters(BTreeMap<&'static str, String>);

impl Parameters {
    pub fn parse(text: &str) -> Result<Self, BadUrl> {
        let (mut parameters, text) = (Self::default(), text.trim());
        match ["postgres://", "postgresql://"].iter().find_map(|it| text.strip_prefix(it)) {
            Some(rest) => parameters.read_url(rest)?,
            None => parameters.read_pairs(text)?,
        }
        Ok(parameters)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The parts of a value that has one for each host.
    pub fn list(&self, name: &str) -> Vec<&str> {
        self.get(name).map_or(Vec::new(), |value| value.split(',').map(str::trim).collect())
    }

    pub fn number<T: FromStr>(&self, name: &'static str) -> Result<Option<T>, BadUrl> {
        let wrong = |_| BadUrl::Value { name, expected: "a whole number".into() };
        self.get(name).map(|value| value.trim().parse().map_err(wrong)).transpose()
    }

    /// Looks the value up in `choices`, of which the first is the default. An empty value is an
    /// error, so that `sslmode=$UNSET` does not turn into `prefer`.
    pub fn choice<T: Copy>(&self, name: &'static str, choices: &[(&str, T)]) -> Result<T, BadUrl> {
        let given = self.0.get(name).map_or(choices[0].0, String::as_str);
        let chosen = choices.iter().find(|(word, _)| *word == given);
        chosen.map(|(_, meaning)| *meaning).ok_or_else(|| {
            let words = choices.iter().map(|(word, _)| word).join(", ");
            BadUrl::Value { name, expected: format!("one of {words}") }
        })
    }

    pub fn set(&mut self, name: &str, value: &str) -> Result<(), BadUrl> {
        let (name, value) = match (name, value) {
            ("ssl", "true") => ("sslmode", "require"),
            ("requiressl", _) if value.starts_with('1') => ("sslmode", "require"),
            ("requiressl", _) => ("sslmode", "prefer"),
            ("keepalives_retries", _) => ("keepalives_count", value),
            usual => usual,
        };
        let Some((name, _)) = KNOWN.iter().find(|(known, _)| *known == name) else {
            let is_word = name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
            let garbled = BadUrl::Syntax("it has neither that scheme nor NAME=VALUE pairs");
            return Err(if is_word { BadUrl::Unknown(name.to_owned()) } else { garbled });
        };
        self.0.insert(name, value.to_owned());
        Ok(())
    }

    /// Takes from `defaults` what is not given here.
    pub fn fill_from(&mut self, defaults: Self) {
        for (name, value) in defaults.0 {
            self.0.entry(name).or_insert(value);
        }
    }

    fn read_url(&mut self, url: &str) -> Result<(), BadUrl> {
        let (login, rest) = split_login(url);
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (places, database) = rest.split_once('/').unwrap_or((rest, ""));
        if places.contains('@') {
            return Err(BadUrl::Syntax("it has more than one @"));
        }
        let (hosts, ports): (Vec<_>, Vec<_>) = places.split(',').map(split_port).unzip();
        let (hosts, ports) = (hosts.join(","), ports.join(","));
        let parts = [user, password, &hosts, &ports, database];
        for (name, part) in ["user", "password", "host", "port", "dbname"].into_iter().zip(parts) {
            if !part.is_empty() {
                self.set(name, &decoded(part)?)?;
            }
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) =
                pair.split_once('=').ok_or(BadUrl::Syntax("a parameter has no ="))?;
            self.set(&decoded(name)?, &decoded(value)?)?;
        }
        Ok(())
    }

    fn read_pairs(&mut self, mut text: &str) -> Result<(), BadUrl> {
        while !text.is_empty() {
            let no_pair = BadUrl::Syntax("it has neither that scheme nor NAME=VALUE pairs");
            let (name, rest) = text.split_once('=').ok_or(no_pair)?;
            let (value, rest) = split_value(rest.trim_start())?;
            self.set(name.trim(), &value)?;
            text = rest.trim_start();
        }
        Ok(())
    }
}

/// Splits a URL into the login and the rest. An @ after a slash normally belongs to the database's
/// name or a parameter. But if the text before the slash is not a host and port, the slash is part
/// of a password.
fn split_login(url: &str) -> (&str, &str) {
    let Some((login, rest)) = url.split_once('@') else { return ("", url) };
    let is_place = |place| split_port(place).1.bytes().all(|byte| byte.is_ascii_digit());
    match login.split_once('/') {
        Some((places, _)) if places.split(',').all(is_place) => ("", url),
        _ => (login, rest),
    }
}

fn split_port(place: &str) -> (&str, &str) {
    match place.strip_prefix('[').and_then(|address| address.split_once(']')) {
        Some((address, port)) => (address, port.trim_start_matches(':')),
        None => place.split_once(':').unwrap_or((place, "")),
    }
}

/// A value, bare or in single quotes, and what follows it. A backslash escapes in both.
fn split_value(text: &str) -> Result<(String, &str), BadUrl> {
    let quoted = text.strip_prefix('\'');
    let (mut value, mut characters) = (String::new(), quoted.unwrap_or(text).chars());
    loop {
        match characters.next() {
            Some('\\') => value.extend(characters.next()),
            Some('\'') if quoted.is_some() => break,
            Some(space) if space.is_whitespace() && quoted.is_none() => break,
            Some(character) => value.push(character),
            None if quoted.is_some() => return Err(BadUrl::Syntax("a quote is not closed")),
            None => break,
        }
    }
    Ok((value, characters.as_str()))
}

fn decoded(part: &str) -> Result<String, BadUrl> {
    let text = percent_decode_str(part).decode_utf8();
    text.map(Into::into).map_err(|_| BadUrl::Syntax("a percent-encoded part is not UTF-8"))
}
