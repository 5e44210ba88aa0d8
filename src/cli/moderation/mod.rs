//! `cairn takedown` and `cairn ban`

mod choosing;

use std::collections::HashSet;

use itertools::Itertools;

use self::choosing::{Versions, signed_only_by};
use super::delivery::Tally;
use super::statement::{self, about, choices, is_about};
use super::{Failure, Options, output, target};
use crate::client::{Client, Letter};
use crate::identity::Key;
use crate::record::{Draft, Kind, Name, Record};
use crate::wire::{Envelope, Reach};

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
    /// Erase a record for all its signers, though one is trusted or it is a profile that they share
    #[arg(long)]
    all_signers: bool,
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
    let Takedown { names: given, signer, all_versions, bring_back, all_signers, reason, options } =
        args;
    let client = given
        .first()
        .map_or_else(|| options.client(), |first| Ok(target::locate(first, &options)?.0))?;
    let mut names: Vec<Name> =
        given.iter().map(|name| target::name(name, &client)).try_collect()?;
    for key in signer {
        names.extend(signed_only_by(key, &client)?);
    }
    // What came before vandalism is the text to keep.
    let is_vandalism = bring_back || reason == "abuse";
    let mut others = Vec::new();
    // One key's records include each other's versions, so those need no asking.
    for name in names.iter().take(if all_versions { usize::MAX } else { given.len() }) {
        if !others.contains(name) {
            match Versions::of(*name, &client)? {
                Some(versions) if all_versions => others.extend(versions.all()),
                Some(versions) => others.extend(versions.worth_offering(is_vandalism)),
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

    let (moderator, commons) = (options.identity()?, client.checkpoint()?.0.key().to_string());
    let prepare = |name: Name| -> Result<(Record, Reach), Failure> {
        let draft = about(Kind::Takedown, name).with("reason", &*reason).with("commons", &*commons);
        let (order, reach) = client.prepare_takedown(&draft.normalise()?, &moderator)?;
        let order =
            if bring_back { Draft::from(&order).without("superseded").normalise()? } else { order };
        Ok((order, reach))
    };
    let mut ordered: HashSet<Name> = names.iter().copied().collect();
    let (mut orders, mut trials, mut tried) = (Vec::new(), Vec::new(), Vec::new());
    for &name in names.iter().unique() {
        let (order, reach) = prepare(name)?;
        if let Some(why) = reach.objection().filter(|_| !all_signers) {
            return Err(Failure::refused(why).about(name.short()).advise(
                "Nothing was erased. Run `cairn ban KEY --reason abuse` or, if the text itself must \
                 go, give --all-signers",
            ));
        }
        orders.push(order);
        tried.extend((!reach.trials.is_empty()).then_some(name));
        trials.extend(reach.trials);
    }
    // A preview gives only so many trials, so it is asked for again once those are erased.
    loop {
        trials.retain(|trial| ordered.insert(*trial));
        if !trials.is_empty() {
            let count = output::count(trials.len(), "trial", "trials");
            output::notice(format_args!("also erasing {count}, since a trial quotes what it ran"));
        }
        for trial in trials.drain(..) {
            orders.push(prepare(trial)?.0);
        }
        send_all(std::mem::take(&mut orders), &client, &options)?;
        for &name in &tried {
            trials.extend(prepare(name)?.1.trials);
        }
        if trials.iter().all(|trial| ordered.contains(trial)) {
            break;
        }
    }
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
