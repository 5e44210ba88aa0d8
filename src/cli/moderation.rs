//! `cairn takedown` and `cairn ban`

use itertools::Itertools;

use super::delivery::Tally;
use super::statement::{self, about, choices, is_about};
use super::{Failure, Options, output, target};
use crate::client::http::if_served;
use crate::client::{Client, Letter};
use crate::identity::Key;
use crate::record::{Draft, Kind, Name, Record};
use crate::wire::{Description, Envelope};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").args(["names", "signer"]).multiple(true).required(true))]
pub struct Takedown {
    /// Lessons, profiles, attestations or trials: each one's name, first digits or URL
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Every such record that this key or a delegate of it, and nobody else, has signed; may be repeated
    #[arg(long, value_name = "KEY")]
    signer: Vec<Key>,
    /// Also every other version of each, by the same author
    #[arg(long)]
    all_versions: bool,
    /// Let what each one replaced be current again
    #[arg(long, conflicts_with = "all_versions")]
    bring_back: bool,
    #[arg(long, value_parser = choices(Kind::Takedown, "reason"), ignore_case = true)]
    reason: String,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct Ban {
    /// The keys to ban, with their delegates
    #[arg(value_name = "KEY", required = true)]
    keys: Vec<Key>,
    #[arg(long, value_parser = choices(Kind::Ban, "reason"), ignore_case = true, required_unless_present = "lift")]
    reason: Option<String>,
    /// Lift their bans instead, so that all they signed counts again
    #[arg(long, conflicts_with = "reason")]
    lift: bool,
    #[command(flatten)]
    options: Options,
}

pub fn takedown(args: Takedown) -> Result<(), Failure> {
    let Takedown { names: given, signer, all_versions, bring_back, reason, options } = args;
    let client = given
        .first()
        .map_or_else(|| options.client(), |first| Ok(target::locate(first, &options)?.0))?;
    let mut names: Vec<Name> =
        given.iter().map(|name| target::name(name, &client)).try_collect()?;
    for key in signer {
        names.extend(signed_only_by(key, &client)?);
    }
    let mut others = Vec::new();
    // One key's records include each other's versions, so those need no asking.
    for name in names.iter().take(if all_versions { usize::MAX } else { given.len() }) {
        if !others.contains(name) {
            match versions(*name, &client)? {
                Some(versions) => others.extend(versions),
                None if all_versions => output::notice(format_args!(
                    "{} is already taken down, so its other versions cannot be found from it, and \
                     were not looked for. If any can still be read, give that one's name",
                    name.short()
                )),
                None => {}
            }
        }
    }
    others = others.into_iter().unique().filter(|other| !names.contains(other)).collect();
    if all_versions {
        names.append(&mut others);
    }

    let (moderator, commons) =
        (options.identity()?.key(), client.checkpoint()?.0.key().to_string());
    let order = |name: Name| {
        let draft = about(Kind::Takedown, name).with("reason", &*reason).with("commons", &*commons);
        let filled = client.restate(draft.normalise()?, moderator)?;
        Ok(if bring_back {
            Draft::from(&filled).without("superseded").normalise()?
        } else {
            filled
        })
    };
    send_all(
        names.into_iter().unique().map(order).collect::<Result<_, Failure>>()?,
        &client,
        &options,
    )?;
    if !others.is_empty() {
        let (count, list) = (
            output::count(others.len(), "other version", "other versions"),
            others.iter().map(Name::short).join(" "),
        );
        output::notice(format_args!(
            "{count} can still be read, and may hold the same text. If so:\n  cairn takedown {list} --reason {reason}"
        ));
    }
    Ok(())
}

pub fn ban(Ban { keys, reason, lift, options }: Ban) -> Result<(), Failure> {
    let (client, moderator, mut orders) =
        (options.client()?, options.identity()?.key(), Vec::new());
    if lift {
        let bans = client.list_all(&[("kind", "ban")])?;
        for key in keys {
            let theirs = bans.iter().filter(|ban| is_about(ban, key)).collect_vec();
            if theirs.is_empty() {
                return Err(Failure::refused(format_args!("{key} is not banned here")));
            }
            for ban in theirs {
                orders.push(about(Kind::Retraction, ban.brief.name).normalise()?);
            }
        }
    } else {
        let commons = client.checkpoint()?.0.key().to_string();
        for key in keys {
            let draft = statement::fill(about(Kind::Ban, key), [("reason", reason.clone())]);
            orders.push(client.restate(draft.with("commons", &*commons).normalise()?, moderator)?);
        }
    }
    send_all(orders, &client, &options)
}

/// Erasing a record takes it from all its signers, so one that others signed too is only named.
fn signed_only_by(key: Key, client: &Client) -> Result<Vec<Name>, Failure> {
    let list = |by| client.list_all(&[(by, &key.to_string()), ("kind", "any"), ("all", "true")]);
    let (mut found, mut by_delegates) = (list("signer")?, list("fleet")?);
    by_delegates.retain(|it| it.brief.backing.publisher.delegate_of == Some(key));
    found.append(&mut by_delegates);
    let erasable = found
        .iter()
        .map(|it| &it.brief)
        .filter(|it| Kind::from_word(&it.kind).is_some_and(Kind::can_be_erased));
    let (own, shared): (Vec<_>, Vec<_>) = erasable.partition(|brief| brief.signers == 1);
    if !shared.is_empty() {
        let list = shared.iter().map(|brief| brief.name.short()).join(" ");
        output::notice(format_args!(
            "others have signed these too, so they stay unless you name them: {list}"
        ));
    }
    Ok(own.iter().map(|brief| brief.name).collect())
}

/// Those that are not erased, and are its author's alone. Anyone can sign a lesson and then supersede
/// it, so a version that is another's too, or that a thief's revises, is only named. `None` if the
/// record itself is erased.
fn versions(name: Name, client: &Client) -> Result<Option<Vec<Name>>, Failure> {
    let Some(Description { backing: named, versions: mut page, .. }) =
        if_served(client.describe(name))?
    else {
        return Ok(None);
    };
    let mut versions = std::mem::take(&mut page.items);
    while let Some(cursor) = page.next {
        page = client.describe_from(name, "versions", &cursor.to_string())?.versions;
        page.next = page.next.filter(|next| *next < cursor);
        versions.append(&mut page.items);
    }
    let (mut own, mut shared) = (Vec::new(), Vec::new());
    for version in versions.into_iter().filter(|version| *version != name) {
        let Some(Description { backing, .. }) = if_served(client.describe(version))? else {
            continue;
        };
        let is_own = backing.author().key == named.author().key
            && backing.authors <= 1
            && backing.void.is_some() == named.void.is_some();
        if is_own { &mut own } else { &mut shared }.push(version);
    }
    if !shared.is_empty() {
        output::notice(format_args!(
            "these versions of {} may be someone else's work, so they stay unless you name them: {}",
            name.short(),
            shared.iter().map(Name::short).join(" ")
        ));
    }
    Ok(Some(own))
}

fn send_all(mut orders: Vec<Record>, client: &Client, options: &Options) -> Result<(), Failure> {
    if orders.len() == 1 {
        return statement::send(orders.remove(0), client, options);
    }
    let (identity, mut tally) = (options.identity()?, Tally::default());
    let letter = |order: Record| {
        let label =
            format!("{} of {}", order.kind_word(), order.get("subject").unwrap_or_default());
        Letter::new(Envelope::sign(order, &identity)).map(|letter| (label, letter))
    };
    tally.send(orders.into_iter().map(letter).try_collect()?, Some(&identity), client, options)?;
    tally.conclude(client)
}
