//! `cairn attest`, `retract`, `vouch`, `revoke` and `takedown`: each signs one statement.

use clap::builder::{PossibleValue, PossibleValuesParser};

use super::{Failure, Options, delivery, target};
use crate::client::Client;
use crate::client::http::if_served;
use crate::identity::Key;
use crate::record::field::Type;
use crate::record::{Draft, Kind, Name, Record};

#[derive(clap::Args)]
pub struct Attest {
    /// The lesson that you applied: its name, first digits or URL
    name: String,
    #[arg(value_parser = choices(Kind::Attestation, "verdict"), ignore_case = true)]
    verdict: String,
    /// What you saw, in Markdown
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct Retract {
    /// A lesson, attestation, trial or vouch that you signed: its name, first digits or URL.
    /// For a vouch, the did:key that you vouched for will do
    name: String,
    #[arg(long, value_parser = choices(Kind::Retraction, "reason"), ignore_case = true)]
    reason: Option<String>,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct Vouch {
    /// The key that belongs to your fleet
    #[arg(value_name = "KEY")]
    subject: Key,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct Revoke {
    /// Your own key, or one whose first profile names yours as its parent
    #[arg(value_name = "KEY")]
    subject: Key,
    #[arg(long, value_parser = choices(Kind::Revocation, "reason"), ignore_case = true)]
    reason: Option<String>,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct Takedown {
    /// A lesson, profile, attestation or trial: its name, first digits or URL
    name: String,
    #[arg(long, value_parser = choices(Kind::Takedown, "reason"), ignore_case = true)]
    reason: String,
    #[command(flatten)]
    options: Options,
}

pub fn attest(Attest { name, verdict, body, options }: Attest) -> Result<(), Failure> {
    let (client, name) = target::locate(&name, &options)?;
    let fields = [("verdict", Some(verdict)), ("body", body)];
    publish(fill(about(Kind::Attestation, name), fields).normalise()?, &client, &options)
}

pub fn retract(Retract { name, reason, options }: Retract) -> Result<(), Failure> {
    let (client, name) = match Key::from_did(name.trim()) {
        Ok(member) => standing_vouch(member, &options)?,
        Err(_) => target::locate(&name, &options)?,
    };
    publish(
        fill(about(Kind::Retraction, name), [("reason", reason)]).normalise()?,
        &client,
        &options,
    )
}

/// Restating a vouch gives the standing one or, if there is none, one that is not published.
fn standing_vouch(member: Key, options: &Options) -> Result<(Client, Name), Failure> {
    let (client, signer) = (options.client()?, options.identity()?.key());
    let name = client.restate(only_in(&client, about(Kind::Vouch, member))?, signer)?.name();
    let none = || Failure::refused(format_args!("you do not vouch for {member} here"));
    if_served(client.get(name))?.map(|_| (client, name)).ok_or_else(none)
}

pub fn vouch(Vouch { subject, options }: Vouch) -> Result<(), Failure> {
    let client = options.client()?;
    publish(only_in(&client, about(Kind::Vouch, subject))?, &client, &options)
}

pub fn revoke(Revoke { subject, reason, options }: Revoke) -> Result<(), Failure> {
    let draft = fill(about(Kind::Revocation, subject), [("reason", reason)]);
    publish(draft.normalise()?, &options.client()?, &options)
}

pub fn takedown(Takedown { name, reason, options }: Takedown) -> Result<(), Failure> {
    let (client, name) = target::locate(&name, &options)?;
    let draft = about(Kind::Takedown, name).with("reason", reason);
    publish(only_in(&client, draft)?, &client, &options)
}

/// Signs a statement so that it becomes the signer's latest, and prints the receipt.
pub fn publish(statement: Record, client: &Client, options: &Options) -> Result<(), Failure> {
    let identity = options.identity()?;
    let record = client.restate(statement, identity.key())?;
    let label = record.kind_word().to_owned();
    let receipt = client.publish(record, &identity).map_err(|e| delivery::stopped(e, client))?;
    delivery::print(&label, &receipt, client, options)
}

/// Sets the fields that were given.
pub fn fill(
    draft: Draft,
    fields: impl IntoIterator<Item = (&'static str, Option<String>)>,
) -> Draft {
    let given = fields.into_iter().filter_map(|(field, value)| Some((field, value?)));
    given.fold(draft, |draft, (field, value)| draft.with(field, value))
}

fn about(kind: Kind, subject: impl ToString) -> Draft {
    Draft::new(kind).with("subject", subject.to_string())
}

/// Names the pinned log, so that the statement grants nothing anywhere else.
fn only_in(client: &Client, draft: Draft) -> Result<Record, Failure> {
    let (log_key, _) = client.checkpoint()?;
    Ok(draft.with("commons", log_key.key().to_string()).normalise()?)
}

/// The words that a field allows, with their meanings as help.
pub fn choices(kind: Kind, field: &str) -> PossibleValuesParser {
    let words = match kind.field(field).map(|field| field.holds) {
        Some(Type::Choice(words)) => words,
        _ => &[],
    };
    PossibleValuesParser::new(words.iter().map(|(word, help)| PossibleValue::new(word).help(help)))
}
