//! `cairn revoke`

use itertools::Itertools;

use super::statement::{self, about, choices, fill};
use super::{Failure, Options, output};
use crate::client::Client;
use crate::commons::{check_since, check_theft_is_kept};
use crate::identity::Key;
use crate::log::Time;
use crate::record::{FieldError, Kind};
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
    if !is_retired {
        show_entries(subject, &client);
    }
    if !is_retired && since.is_none() {
        output::notice(format_args!(
            "If someone else signed any of these, undo them with the parent's key:\n  \
             cairn revoke {subject} --since TIME-OF-THE-FIRST"
        ));
    }
    Ok(())
}

fn not_published(error: &FieldError) -> String {
    format!("--{error}. Nothing was published")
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
