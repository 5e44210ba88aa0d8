//! `cairn search`

use itertools::Itertools;

use super::filters::Filters;
use super::{Failure, Options, output};
use crate::wire::{Brief, Found};

#[derive(clap::Args)]
pub struct Args {
    /// Words, "a phrase", a pasted error, or a record's short name. With none, the newest come first
    words: Vec<String>,
    #[command(flatten)]
    filters: Filters,
    /// Include what was superseded, retracted or void
    #[arg(long)]
    all: bool,
    /// How many results, up to 100 [default: 20]
    #[arg(long, value_name = "N")]
    limit: Option<std::num::NonZeroUsize>,
    /// Where to continue, as the previous page said
    #[arg(long)]
    cursor: Option<String>,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let words = args.words.join(" ");
    let limit = args.limit.map(|limit| limit.to_string());
    let others = [
        ("q", Some(&*words)),
        ("all", args.all.then_some("true")),
        ("limit", limit.as_deref()),
        ("cursor", args.cursor.as_deref()),
    ];
    let others = others.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let pairs: Vec<(&str, &str)> = args.filters.parameters().chain(others).collect();
    if args.options.json {
        return output::json(&args.options.client()?.search(pairs)?);
    }
    let page = args.options.client()?.list(pairs)?;
    if page.results.is_empty() {
        output::notice("nothing matches");
    } else if page.nothing_close {
        output::notice("nothing is close: these only share a few words");
    }
    let close = page.results.iter().take_while(|found| found.close != Some(false)).count();
    let (close, loose) = page.results.split_at(close);
    close.iter().try_for_each(print)?;
    if !loose.is_empty() && !page.nothing_close {
        output::notice("the rest only share a few words");
    }
    loose.iter().try_for_each(print)?;
    if let Some(cursor) = page.next {
        output::notice(format_args!("for more, add --cursor {}", output::inline(&cursor)));
    }
    Ok(())
}

fn print(Found { brief, snippet, .. }: &Found) -> Result<(), Failure> {
    let Brief { name, kind, title, time, occurred, backing, review, .. } = brief;
    let (author, snippet) = (backing.author(), String::from(snippet.clone()));
    let by =
        format!("{} ({})", author.name.as_deref().unwrap_or("no name"), author.key.fingerprint());
    let when = occurred.as_ref().map_or(time.day().to_string(), |it| format!("occurred {it}"));
    let facts = [kind.clone(), when, by]
        .into_iter()
        .chain(backing.signer_cautions())
        .chain(backing.cautions())
        .chain(backing.passes())
        .chain(review.map(|outcome| format!("review: {}", outcome.in_words())))
        .chain(
            (brief.reproductions > 0)
                .then(|| output::count(brief.reproductions, "reproduction", "reproductions")),
        )
        .join(", ");
    let lines = [title, &facts, &snippet].into_iter().filter(|line| !line.is_empty());
    let lines = lines.map(|line| output::inline(line)).join("\n              ");
    output::line(format_args!("{}  {lines}", name.short()))
}
