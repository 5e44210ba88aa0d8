//! Reads a plan, and finds what mistakes it can before anything is started.
//!
//! A plan runs commands, so the only way to make one is from a local file.

mod file;
mod hosts;
mod mail;
mod message;
mod model;
mod services;

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use hyper::header::HeaderName;
use itertools::Itertools;
use regex::RegexSetBuilder;

use self::file::{Actions, File, Scalar, Sending};
use self::mail::MailFilter;
pub use self::model::*;
use super::template::{self, KEYS, has_key};
use crate::trial::error::{TrialError, one_line};

/// What `cairn trial --init` writes.
pub const STARTER: &str = include_str!("starter.toml");
pub const CONSUMER_STARTER: &str = include_str!("consumer.toml");
const MAX_FILE_BYTES: u64 = 1 << 20;
const USUAL_LIMIT: Duration = Duration::from_secs(600);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

impl Plan {
    /// Services on other machines are refused unless `allow_remote`.
    pub fn read(path: &Path, allow_remote: bool) -> Result<Self, TrialError> {
        let mistake = |why: String| TrialError::Plan(format!("{}: {why}", path.display()));
        let text = read_text(path).map_err(|error| mistake(error.to_string()))?;
        // The parser's own message would quote the line, and with it any password.
        let file = toml::from_str(&text).map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            mistake(format!("line {line}: {}", complaint(error.message())))
        })?;
        let folder = std::path::absolute(path).map_err(|error| mistake(error.to_string()))?;
        check(file, folder.parent().unwrap_or(&folder), allow_remote).map_err(mistake)
    }
}

/// The parser's words, without the value that it quotes.
fn complaint(message: &str) -> String {
    match message
        .strip_prefix("invalid type: string")
        .and_then(|rest| rest.rsplit_once(", expected "))
    {
        Some((_, "a map")) => "write a table here, as in { Name = \"value\" }".into(),
        Some((_, wanted)) if wanted.starts_with("struct") => {
            "write a table here. `cairn trial --init` shows each one's keys".into()
        }
        Some((_, wanted)) => format!("expected {wanted}, and not text"),
        None => one_line(message),
    }
}

fn read_text(path: &Path) -> io::Result<String> {
    let mut text = String::new();
    fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)?;
    match text.len() as u64 {
        ..=MAX_FILE_BYTES => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        _ => Err(io::Error::other("the file is over the limit of 1 MiB")),
    }
}

/// Puts the plan's key in front of a mistake.
fn at(key: &str) -> impl Fn(String) -> String {
    move |why| format!("{}: {why}", one_line(key))
}

fn check(file: File, folder: &Path, allow_remote: bool) -> Result<Plan, String> {
    let File { waive, ignore, worker, consumer, services, mut message, effects, time } = file;
    let services = services.into_iter().map(|(name, given)| {
        let key = format!("services.{name}");
        services::service(name, given, allow_remote).map_err(at(&key))
    });
    let scope = Scope { services: services.try_collect()? };
    hosts::check_distinct(&scope.services)?;

    let env: BTreeMap<_, _> = worker.env.into_iter().map(|(name, value)| (name, value.0)).collect();
    // A worker that stays up serves every key.
    let of_worker =
        if worker.run.is_some() { &["port"][..] } else { &["key", "uuid", "number", "attempt"] };
    for (name, value) in &env {
        scope.check(&format!("worker.env.{name}"), value, of_worker)?;
    }
    worker.run.iter().try_for_each(|run| scope.check("worker.run", run, of_worker))?;
    message.drain.iter().try_for_each(|drain| scope.check("message.drain", drain, &KEYS))?;
    let uses_port = |text: &String| template::placeholders(text).any(|name| name == "port");
    let listens = worker.run.as_ref().is_some_and(|run| env.values().chain([run]).any(uses_port));
    if !listens && message.request.is_some() {
        return Err(
            "worker.run: a message.request needs a worker that listens on {{port}}, as in \
                    run = \"uvicorn shop:app --port {{port}}\". Put it there or in worker.env"
                .into(),
        );
    }
    if !listens && worker.run.is_some() {
        return Err(
            "worker.run: it must listen on {{port}}. If it takes its work from a queue or a table, \
             make it the `run` of a [consumer] table instead"
                .into(),
        );
    }
    let mut consumer = consumer.map(|given| scope.consumer(given)).transpose()?;
    if consumer.is_some() && message.drain.is_some() {
        return Err(
            "message.drain: it does the work of a [consumer], so give only one of them".into()
        );
    }
    // A command that is told no key finds its own work, and acknowledges nothing by finding none.
    let is_told_key = message.command.iter().chain(env.values()).any(|text| has_key(text));
    if !is_told_key && worker.run.is_none() && consumer.is_none() && message.drain.is_none() {
        let job = message.command.take().map(|run| Consumer {
            key: "message.command",
            run,
            env: BTreeMap::new(),
        });
        consumer = job.map(|job| scope.check(job.key, &job.run, &[]).map(|()| job)).transpose()?;
    }
    let has_job_runner = consumer.is_some() || message.drain.is_some();
    if message.request.is_none() && message.command.is_none() && (!has_job_runner || listens) {
        return Err("message: give a request or a command. For a [consumer] alone, `prepare` can leave the job".into());
    }

    let ignore =
        RegexSetBuilder::new(ignore.iter().chain(&worker.ignore)).case_insensitive(true).build();
    let waivers = Waiver::all(effects.keys().map(|name| one_line(name)));
    let waiver = |name: &String| {
        let known = waivers.iter().find(|known| known.to_string() == *name).cloned();
        let all = waivers.iter().join(", ");
        known.ok_or_else(|| {
            format!("waive: there is no {} to waive. There are: {all}", one_line(name))
        })
    };
    let effects = effects.into_iter().map(|(name, effect)| scope.effect(&name, effect));
    let second = |key, given: Option<Sending>| {
        given.map(|it| scope.second_sender(key, it, message.sending(), folder, listens)).transpose()
    };
    let plan = Plan {
        folder: folder.to_owned(),
        waive: waive.iter().map(waiver).try_collect()?,
        ignore: ignore.map_err(|error| format!("ignore holds regular expressions: {error}"))?,
        prepare: scope.actions("message.prepare", message.prepare.clone(), &KEYS)?,
        drain: message.drain.clone(),
        sender: scope.sender("message", message.sending(), folder, listens)?,
        twin: second("message.twin", message.twin.clone())?,
        later: second("message.later", message.later.clone())?,
        effects: effects.try_collect()?,
        time: Time {
            lease: duration("time.lease", time.lease, LONGEST_WAIT)?,
            advance: scope.actions(
                "time.advance",
                time.advance,
                &["key", "uuid", "number", "seconds"],
            )?,
            silence: duration("time.silence", time.silence, LONGEST_WAIT)?,
            limit: duration("time.limit", time.limit, 24 * 6 * USUAL_LIMIT)?.unwrap_or(USUAL_LIMIT),
        },
        run: worker.run,
        consumer,
        env,
        services: scope.services,
    };
    let prepared = plan.prepare.iter().map(|action| &action.text).filter(|_| has_job_runner);
    if !plan
        .sender
        .texts()
        .into_iter()
        .chain(plan.env.values())
        .chain(prepared)
        .any(|text| has_key(text))
    {
        return Err(
            "message: every message would be the same. Put {{key}}, {{uuid}} or {{number}}, \
                    in double braces, where its id goes"
                .into(),
        );
    }
    Ok(plan)
}

fn duration(key: &str, given: Option<Scalar>, most: Duration) -> Result<Option<Duration>, String> {
    let Some(Scalar(text)) = given else { return Ok(None) };
    let parsed =
        text.parse::<jiff::SignedDuration>().ok().and_then(|it| Duration::try_from(it).ok());
    match parsed.filter(|length| !length.is_zero()) {
        None => Err(format!("{key}: write a length with its unit, such as \"1s\" or \"500ms\"")),
        Some(length) if length > most => Err(format!(
            "{key}: this is real time, so it may be {} seconds at most. Set the program's own \
             lease short, or move its rows' times with time.advance",
            most.as_secs()
        )),
        length => Ok(length),
    }
}

/// What the rest of a plan can refer to.
struct Scope {
    services: Vec<Service>,
}

impl Scope {
    /// For text that a worker is given, and that may therefore name the proxies.
    fn check(&self, key: &str, text: &str, more: &[&str]) -> Result<(), String> {
        let proxies = self.services.iter().flat_map(|Service { name, .. }| {
            [name.clone(), format!("{name}.host"), format!("{name}.port"), format!("{name}.url")]
        });
        let known = proxies.chain(more.iter().map(|name| name.to_string())).collect_vec();
        template::check(text, &known).map_err(at(key))
    }

    fn consumer(&self, file::Consumer { run, env }: file::Consumer) -> Result<Consumer, String> {
        // A consumer may serve metrics or a health check, and two copies need two ports for that.
        self.check("consumer.run", &run, &["port"])?;
        env.iter().try_for_each(|(name, value)| {
            self.check(&format!("consumer.env.{name}"), &value.0, &["port"])
        })?;
        let env = env.into_iter().map(|(name, value)| (name, value.0)).collect();
        Ok(Consumer { key: "consumer.run", run, env })
    }

    fn find(&self, name: &str) -> Result<usize, String> {
        self.services.iter().position(|service| service.name == name).ok_or_else(|| {
            let names = self.services.iter().map(|service| &service.name).join(", ");
            format!("[services] has no {}. It has: {names}", one_line(name))
        })
    }

    fn action(
        &self,
        key: String,
        on: Option<&str>,
        text: String,
        known: &[&str],
    ) -> Result<Action, String> {
        let service = on.map(|name| self.find(name)).transpose().map_err(at(&key))?;
        match service.map(|index| &self.services[index].kind) {
            Some(kind) if !kind.takes_queries() => {
                return Err(at(&key)(
                    "this runs on PostgreSQL, MySQL or Redis. For anything else, use a command"
                        .into(),
                ));
            }
            Some(_) => template::check(&text, &known.iter().map(|it| it.to_string()).collect_vec())
                .map_err(at(&key))?,
            None => self.check(&key, &text, known)?,
        }
        Ok(Action { key, service, text })
    }

    fn actions(&self, key: &str, given: Actions, known: &[&str]) -> Result<Vec<Action>, String> {
        let action = |(on, text): (String, String)| {
            self.action(format!("{key}.{on}"), (on != "command").then_some(&on), text, known)
        };
        given.into_iter().map(action).collect()
    }

    fn effect(&self, name: &str, given: file::Effect) -> Result<Effect, String> {
        let key = format!("effects.{}", one_line(name));
        let query = |field: &str, on: Option<&str>, text: String| {
            let key = format!("{key}.{field}");
            if !has_key(&text) {
                return Err(at(&key)("nothing is reset between schedules, so count only what belongs to {{key}}, {{uuid}} or {{number}}".into()));
            }
            self.action(key, on, text, &KEYS).map(Counter::Query)
        };
        let on = given.on.as_ref().and_then(|on| self.find(on).ok());
        let mail_service = on.filter(|&service| self.services[service].kind.is_mail());
        if mail_service.is_none() && (given.to.is_some() || given.subject.is_some()) {
            return Err(at(&key)(
                "`to` and `subject` go with `on` a service whose protocol is \"smtp\"".into(),
            ));
        }
        let counter = match (given.on, given.count, given.command, given.request, given.key_header)
        {
            (_, None, None, None, None) if let Some(service) = mail_service => Counter::Mails {
                service,
                filter: MailFilter::new(given.to, given.subject).map_err(at(&key))?,
            },
            (Some(on), _, None, ..) if mail_service.is_some() => {
                return Err(at(&key)(format!(
                    "{on} takes mail: give `on` alone, or with `to` or `subject`"
                )));
            }
            (Some(on), Some(count), None, None, None) => query("count", Some(&on), count)?,
            (_, None, Some(command), None, None) => query("command", None, command)?,
            (Some(on), None, None, Some(request), key_header) => {
                let service = self.find(&on).map_err(at(&key))?;
                if !matches!(self.services[service].kind, Kind::Http(_) | Kind::StandIn(_)) {
                    return Err(at(&key)(format!(
                        "{on} is not an HTTP service: give a count, not a request"
                    )));
                }
                let key_header =
                    key_header.map(|name| header(&name)).transpose().map_err(at(&key))?;
                Counter::Requests {
                    service,
                    route: services::route(&request).map_err(at(&key))?,
                    key_header,
                }
            }
            _ => {
                return Err(at(&key)("say how to count it, in one of three ways: `on` and `count`; `on` and `request`, perhaps with `key_header`; or `command`".into()));
            }
        };
        Ok(Effect { name: one_line(name), promise: given.promise, counter })
    }
}

fn header(name: &str) -> Result<HeaderName, String> {
    name.trim().parse().map_err(|_| "a header's name has only letters, digits and dashes".into())
}
