//! `cairn attest`, `retract` and `vouch`, and what all commands that sign a statement share.

use clap::builder::{PossibleValue, PossibleValuesParser};

use super::{Failure, Options, delivery, output, target};
use crate::client::http::if_served;
use crate::client::{Client, Error};
use crate::identity::Key;
use crate::record::{Draft, Kind, Name, Record};
use crate::wire::Found;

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
    /// A lesson, attestation, trial, vouch or delegation that you signed, or a ban: its name, first
    /// digits or URL. A did:key stands for your vouch for that key and your delegations to it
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

pub fn attest(Attest { name, verdict, body, options }: Attest) -> Result<(), Failure> {
    let (client, name) = target::locate(&name, &options)?;
    let fields = [("verdict", Some(verdict)), ("body", body)];
    publish(fill(about(Kind::Attestation, name), fields).normalise()?, &client, &options)
}

pub fn retract(Retract { name, reason, options }: Retract) -> Result<(), Failure> {
    let (client, names) = match Key::from_did(name.trim()) {
        Ok(key) => {
            let client = options.client()?;
            (client.clone(), grants_to(key, &client, &options)?)
        }
        Err(_) => target::locate(&name, &options).map(|(client, name)| (client, vec![name]))?,
    };
    names.into_iter().try_for_each(|name| {
        let draft = fill(about(Kind::Retraction, name), [("reason", reason.clone())]);
        publish(draft.normalise()?, &client, &options)
    })
}

/// The signer's current vouch for a key, and its current delegations to that key. Fails if there
/// are none.
fn grants_to(key: Key, client: &Client, options: &Options) -> Result<Vec<Name>, Failure> {
    let signer = options.identity()?.key();
    let delegations = client.list_all(&[("kind", "delegation"), ("signer", &signer.to_string())]);
    // A server of release 0.1 has no delegations, and refuses to list them.
    let delegations = delegations.or_else(|error| match error {
        Error::Refused(_) => Ok(Vec::new()),
        error => Err(error),
    })?;
    let mut names: Vec<Name> =
        delegations.iter().filter(|it| is_about(it, key)).map(|it| it.brief.name).collect();
    // `restate` returns the current vouch if there is one. Otherwise it returns a record that has
    // not been published, which `get` will not find.
    let vouch = client.restate(only_in(client, about(Kind::Vouch, key))?, signer)?.name();
    let signed = if_served(client.get(vouch))?
        .filter(|it| it.entries().iter().any(|entry| entry.signer == signer));
    names.extend(signed.map(|_| vouch));
    let none =
        || Failure::refused(format_args!("you do not vouch for {key} here, or delegate to it"));
    if names.is_empty() { Err(none()) } else { Ok(names) }
}

pub fn is_about(statement: &Found, key: Key) -> bool {
    statement.about.as_ref().is_some_and(|about| about.key == Some(key))
}

pub fn vouch(Vouch { subject, options }: Vouch) -> Result<(), Failure> {
    let client = options.client()?;
    publish(only_in(&client, about(Kind::Vouch, subject))?, &client, &options)
}

/// Signs a statement so that it becomes the signer's latest, and prints the receipt.
pub fn publish(statement: Record, client: &Client, options: &Options) -> Result<(), Failure> {
    send(client.restate(statement, options.identity()?.key())?, client, options)
}

/// Signs a statement just as it is, and prints the receipt and its caveats.
pub fn send(record: Record, client: &Client, options: &Options) -> Result<(), Failure> {
    let identity = options.identity()?;
    let label = record.kind_word().to_owned();
    let receipt = client.publish(record, &identity).map_err(|e| delivery::stopped(e, client))?;
    delivery::print(&label, &receipt, client, options)?;
    // `cairn takedown` deals with trials and other versions by itself.
    if receipt.entry.known_kind() != Some(Kind::Takedown) {
        // This is only advice, so a request that fails is passed over.
        let caveats = client.clone().with_retries(0).caveats(receipt.entry.index);
        caveats.iter().flatten().for_each(|caveat| output::notice(output::inline(caveat)));
    }
    Ok(())
}

/// Sets the fields that were given.
pub fn fill(
    draft: Draft,
    fields: impl IntoIterator<Item = (&'static str, Option<String>)>,
) -> Draft {
    let given = fields.into_iter().filter_map(|(field, value)| Some((field, value?)));
    given.fold(draft, |draft, (field, value)| draft.with(field, value))
}

pub fn about(kind: Kind, subject: impl ToString) -> Draft {
    Draft::new(kind).with("subject", subject.to_string())
}

/// Adds this commons' log key to the statement, so that it grants nothing in any other commons.
pub fn only_in(client: &Client, draft: Draft) -> Result<Record, Failure> {
    let (log_key, _) = client.checkpoint()?;
    Ok(draft.with("commons", log_key.key().to_string()).normalise()?)
}

/// The words that a field allows, with their meanings as help.
pub fn choices(kind: Kind, field: &str) -> PossibleValuesParser {
    let words = kind.field(field).map_or(&[][..], |field| field.choices());
    PossibleValuesParser::new(words.iter().map(|(word, help)| PossibleValue::new(word).help(help)))
}
