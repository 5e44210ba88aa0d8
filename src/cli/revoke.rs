//! `cairn revoke`

use itertools::Itertools;

use super::statement::{self, about, choices, fill};
use super::{Failure, Options, output};
use crate::client::Client;
use crate::commons::{check_since, check_theft_is_kept};
use crate::identity::Key;
use crate::log::Time;
use crate::record::{FieldError, Kind};
use crate::wire::{Found, Signer};

const ENTRIES_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Your own key, or one whose first profile names yours as its parent
    #[arg(value_name = "KEY")]
    subject: Key,
    /// [default with --since: compromised]
    #[arg(long, value_parser = choices(Kind::Revocation, "reason"), ignore_case = true)]
    reason: Option<String>,
    /// As its parent, make void all that it signed from this time on, such as 2026-12-26T10:00:00Z.
    /// To change the time, revoke it again
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// As its parent, let this key revise and retract its lessons. It must name you as its parent
    /// too. An earlier reason and time stay
    #[arg(long, value_name = "KEY")]
    successor: Option<Key>,
    #[command(flatten)]
    options: Options,
}

pub fn run(
    Args { subject, mut reason, mut since, successor, options }: Args,
) -> Result<(), Failure> {
    // The latest revocation decides the reason and the time, so a handover repeats them.
    if successor.is_some()
        && since.is_none()
        && reason.as_ref().is_none_or(|it| it.eq_ignore_ascii_case("compromised"))
        && let Some(key) = look_up(subject, &options.client()?)
    {
        reason = reason.or(key.reason_revoked().map(String::from));
        since = key.stolen_since.map(|since| since.to_string());
    }
    let reason = reason.or_else(|| since.as_ref().map(|_| "compromised".into()));
    let fields =
        [("reason", reason), ("since", since), ("successor", successor.map(|key| key.to_string()))];
    let revocation = fill(about(Kind::Revocation, subject), fields).normalise()?;
    let signer = options.identity()?.key();
    // The commons checks this too, but a revocation may wait in the outbox before it is refused.
    check_since(&revocation, Some(signer), Time::now())
        .map_err(|error| Failure::usage(not_published(&error)))?;
    let (client, since) = (options.client()?, revocation.unix_time("since").map(Time::from_unix));
    let is_retired = revocation.get("reason") == Some("retired");
    if signer != subject {
        check_theft_is_kept(&revocation, stolen_since(subject, &client))
            .map_err(|error| Failure::refused(not_published(&error)))?;
    }
    statement::send(revocation, &client, &options)?;
    if since.is_some() && stolen_since(subject, &client).is_some_and(|it| Some(it) != since) {
        return Err(Failure::refused("the time was not changed"));
    }
    if let Some(successor) = successor {
        return match look_up(subject, &client) {
            Some(key) if key.successors.first() != Some(&successor) => {
                Err(Failure::refused("the successor was not changed"))
            }
            _ => Ok(()),
        };
    }
    if !is_retired {
        show_entries(subject, &client);
    }
    if !is_retired && since.is_none() {
        output::notice(format_args!(
            "If someone else signed any of these, undo them with the parent's key:\n  \
             cairn revoke {subject} --since TIME-OF-THE-FIRST"
        ));
    }
    if since.is_some()
        && look_up(subject, &client)
            .is_some_and(|key| key.successors.is_empty() && key.delegate_of.is_none())
    {
        output::notice(format_args!(
            "To let a new key revise and retract the lessons from before the theft:\n  \
             cairn revoke {subject} --successor NEW-KEY"
        ));
    }
    Ok(())
}

fn not_published(error: &FieldError) -> String {
    format!("--{error}. Nothing was published")
}

/// `None` too if the commons cannot be asked, since the revocation may then wait in the outbox.
fn look_up(key: Key, client: &Client) -> Option<Signer> {
    let page =
        client.list([("signer", &*key.to_string()), ("kind", "any"), ("all", "true")]).ok()?;
    let mut publishers = page.results.into_iter().map(|found| found.brief.backing.publisher);
    publishers.find(|publisher| publisher.key == key)
}

fn stolen_since(key: Key, client: &Client) -> Option<Time> {
    look_up(key, client)?.stolen_since
}

/// It is only advice, so a request that fails is passed over.
fn show_entries(key: Key, client: &Client) {
    let signer = key.to_string();
    let listed =
        client.list([("signer", &*signer), ("kind", "any"), ("all", "true"), ("limit", "100")]);
    let found = listed.into_iter().flat_map(|page| page.results);
    let entries = found
        .filter_map(|found| Some((found.signed?, found)))
        .sorted_by_key(|(own, _)| own.index)
        .collect_vec();
    output::notice("Its latest entries:");
    for (own, Found { brief, about, .. }) in &entries[entries.len().saturating_sub(ENTRIES_SHOWN)..]
    {
        let title = about.as_ref().map_or(Some(&brief.title), |about| about.title.as_ref());
        let title = title.cloned().or_else(|| Some(about.as_ref()?.key?.fingerprint()));
        let what = output::inline(&format!("{}: {}", brief.kind, title.unwrap_or_default()));
        let state = if own.void.is_some() { "void" } else { "    " };
        output::notice(format_args!("  {}  {state}  {}  {what}", own.time, brief.name.short()));
    }
}
