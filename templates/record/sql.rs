//! A schema's SQL, and what in it is Cairn's notation rather than the database's.

use maud::{Markup, html};

use crate::record::Record;
use crate::record::field::{Field, Type};
use crate::templates::{badges, parts};
use crate::wire::Backing;

/// Each piece of the notation, and what to write in its place.
const NOTATION: [(&str, &str); 9] = [
    (
        "gate",
        "Run the statement without this word, and check its result. If it changes no row, returns \
         none or answers false, roll back and treat the message as a duplicate. That check is the \
         guard: deleting the word without adding the check removes it.",
    ),
    ("effect", "Your own work goes here. Alone or with a name, it is a write in this transaction."),
    ("effect external", "Work that no rollback undoes, such as an email."),
    ("effect keyed", "A call to a service that drops repeats of the key that you send with it."),
    (":key", "Bind the message's key, which is the same in every retry."),
    (":scope", "Bind what the key is unique within, such as the tenant."),
    (":hash", "Bind a hash of the payload."),
    (":attempt", "Bind an id that is new for each delivery."),
    (":now", "Bind the time, in seconds since 1970."),
];

pub fn is_in(record: &Record) -> bool {
    scripts(record).next().is_some()
}

fn scripts(record: &Record) -> impl Iterator<Item = (&'static Field, &str)> {
    let fields = record.kind().into_iter().flat_map(|kind| kind.fields());
    fields
        .filter(|field| field.holds == Type::Sql)
        .filter_map(|it| Some((it, record.get(it.name)?)))
}

/// A preview has no `backing`.
pub fn section(record: &Record, backing: Option<&Backing>) -> Markup {
    let scripts: Vec<_> = scripts(record).collect();
    let mut verdicts = backing.iter().flat_map(|backing| &backing.verdicts);
    let has_failed = verdicts.any(|said| said.trusted && !badges::passes(&said.verdict));
    let all = scripts.iter().map(|(_, text)| text.to_lowercase()).collect::<Vec<_>>().join("\n");
    let used: Vec<_> = NOTATION.iter().filter(|(notation, _)| all.contains(notation)).collect();
    html! {
        @if !scripts.is_empty() {
            h2 #sql { "SQL" }
            @if has_failed {
                p.notice.fail { "Do not copy this: it " a href="#trials" { "did not pass a trusted trial" } "." }
            }
        }
        @for (field, text) in scripts {
            h3 { (field.label) }
            @if field.name == "sql_replay" {
                p.meta { "A duplicate runs this. A row is its answer; no row means “try again later”." }
            }
            (parts::code_block(text))
            @if field.name == "sql_handler" && !used.is_empty() {
                p { "This will not run as it stands. To use it in your own code:" }
                dl.facts { @for (notation, meaning) in &used { dt { code { (notation) } } dd { (meaning) } } }
            }
        }
    }
}
