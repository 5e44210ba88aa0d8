//! `cairn revoke`

use itertools::Itertools;

use super::statement::{self, about, choices, fill};
use super::{Failure, Options, output};
use crate::client::Client;
use crate::identity::Key;
use crate::log::Time;
use crate::record::Kind;
use crate::wire::Found;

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
    #[command(flatten)]
    options: Options,
}

pub fn run(Args { subject, reason, since, options }: Args) -> Result<(), Failure> {
    let reason = reason.or_else(|| since.as_ref().map(|_| "compromised".into()));
    let revocation = fill(about(Kind::Revocation, subject), [("reason", reason), ("since", since)])
        .normalise()?;
    let (is_own, has_time) =
        (options.identity()?.key() == subject, revocation.get("since").is_some());
    let is_retired = revocation.get("reason") == Some("retired");
    if has_time && is_retired {
        return Err(Failure::usage(
            "--since is for a key that was stolen: leave out --reason retired",
        ));
    }
    if has_time && is_own {
        return Err(Failure::usage(
            "only its parent can say since when a key was stolen, or a thief could erase its \
             owner's past. Give the parent's --key, or leave out --since",
        ));
    }
    let (client, since) = (options.client()?, revocation.unix_time("since").map(Time::from_unix));
    if let Some(stolen) =
        stolen_since(subject, &client).filter(|_| !(has_time || is_retired || is_own))
    {
        return Err(Failure::refused(format_args!(
            "it is already revoked as stolen since {stolen}, and without --since the thief's \
             entries would count again. If it was never stolen, give --reason retired"
        )));
    }
    statement::send(revocation, &client, &options)?;
    if has_time && let Some(stolen) = stolen_since(subject, &client).filter(|it| Some(*it) != since)
    {
        return Err(Failure::refused(format_args!(
            "that repeats an earlier revocation, so the latest one stands, with {stolen}. To go \
             back, give a time a second earlier"
        )));
    }
    if !is_retired {
        show_entries(subject, &client);
    }
    if !is_retired && !has_time {
        output::notice(format_args!(
            "If someone else signed any of these, undo them with the parent's key:\n  \
             cairn revoke {subject} --since TIME-OF-THE-FIRST"
        ));
    }
    Ok(())
}

/// `None` too if the commons cannot be asked, since the revocation may then wait in the outbox.
fn stolen_since(key: Key, client: &Client) -> Option<Time> {
    let page =
        client.list([("signer", &*key.to_string()), ("kind", "any"), ("all", "true")]).ok()?;
    let mut publishers = page.results.into_iter().map(|found| found.brief.backing.publisher);
    publishers.find(|publisher| publisher.key == key)?.stolen_since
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
