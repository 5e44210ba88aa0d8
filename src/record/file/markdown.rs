//! Maps a Markdown file's front matter and text onto a kind's fields.

use itertools::Itertools;

use super::{FileDraft, FileError, NoticeKind, front_matter, title};
use crate::record::draft::BLANKS;
use crate::record::draft::Given;
use crate::record::field::{Field, nearest};
use crate::record::normalise::value;
use crate::record::visible::shorten;
use crate::record::{Draft, Kind};

/// Keys that other tools use, and the field that each stands for. For a list, all aliases are
/// merged. For any other field, the field's own name wins, and then the first alias here.
const ALIASES: &[(&str, &str)] = &[
    ("start_time", "occurred"),
    ("date", "occurred"),
    ("url", "sources"),
    ("keywords", "tags"),
    ("categories", "tags"),
    ("company", "systems"),
    ("product", "systems"),
    ("affected", "systems"),
    ("description", "summary"),
];

pub fn read(text: &str, kind: Option<Kind>) -> Result<FileDraft, FileError> {
    Ok(from_split(front_matter::split(text)?, kind))
}

pub fn from_split(split: front_matter::Split<'_>, kind: Option<Kind>) -> FileDraft {
    let (kinds, mut keys): (Vec<_>, Vec<_>) =
        split.keys.into_iter().partition(|(written, _)| fold(written) == "kind");
    let kinds = kinds.into_iter().map(|(_, given)| ("kind".to_owned(), given)).collect();
    let mut file = FileDraft::of(Draft { fields: kinds });
    file.draft_mark = keys.iter().find_map(|(key, given)| draft_mark(key, given));
    file.assume_kind(kind);
    // Normalising reports an unknown kind.
    let Ok(kind) = file.draft.kind() else { return file };

    // Repeated lists are merged here, but other readers show only one of them.
    let repeated = keys.iter().map(|(written, _)| fold(written)).duplicates();
    file.uncovered.extend(repeated.map(|key| super::second(&key)));

    // Handle the fields' own names before their aliases, so that the own name wins.
    keys.sort_by_cached_key(|(written, _)| alias_position(&fold(written)));
    let (mut left_out, mut has_misspelt_field) = (Vec::new(), false);
    for (key, given) in keys {
        if let Some(why) = add_key(&mut file, kind, &key, given) {
            has_misspelt_field |= matches!(why, LeftOut::Misspelt(_));
            left_out.push(why.describe(&key));
            file.uncovered.push(format!("the front-matter key {}", shorten(&key, 40)));
        }
    }
    file.uncovered.extend(split.has_comment.then(|| "a # comment".into()));
    file.uncovered.extend(split.has_anchor_or_tag.then(|| "a YAML anchor or tag".into()));
    if !left_out.is_empty() {
        let notice = format!("left out: {}", left_out.iter().format(", "));
        file.note(notice, NoticeKind::LeftOut { keys: left_out, has_misspelt_field });
    }
    for key in split.cut_by_comment {
        let notice = format!("{key} ends at a #, which starts a comment: quote it to keep it");
        file.note(notice, NoticeKind::CutByComment);
    }

    let mut body = split.body;
    if kind.is_lesson()
        && file.draft.is_blank("title")
        && !file.draft.fields.iter().any(|(key, given)| key == "title" && is_other(given))
        && let Some(found) = title::find(body)
    {
        let taken = format!("title taken from the {}", found.source);
        file.note(format!("{taken}: {}", found.title), NoticeKind::Inferred(taken));
        file.title_doubt = found.doubt();
        if let Some(doubt) = file.title_doubt {
            let notice = format!(
                "the title is \"{}\", {doubt}: open the file with a # heading that says what \
                 happened, or give a title in front matter",
                shorten(&found.title, 60)
            );
            file.warn(notice);
        }
        let dropped = "a link, an image or a comment in the title's heading";
        file.uncovered.extend(found.has_dropped.then(|| dropped.into()));
        file.draft = file.draft.with("title", found.title);
        body = found.body;
    }
    if !body.trim_start_matches(BLANKS).is_empty() {
        file.draft.fields.push(("body".into(), Given::Text(body.to_owned())));
    }
    file
}

/// How site generators mark a page that is not ready.
pub fn draft_mark(key: &str, given: &Given) -> Option<String> {
    let value = match given {
        Given::Text(value) => value,
        Given::List(values) => values.iter().exactly_one().ok()?,
        _ => return None,
    };
    let (key, value) = (fold(key), value.trim().to_lowercase());
    let is_marked = matches!(
        (&*key, &*value),
        ("draft", "true" | "yes" | "on" | "1")
            | ("published" | "publish", "false" | "no" | "off" | "0")
            | ("status" | "state", "draft" | "wip")
    );
    is_marked.then(|| format!("{key}: {value}"))
}

/// `Start-Time` is `start_time`.
pub fn fold(key: &str) -> String {
    key.to_lowercase().replace(['-', ' '], "_")
}

/// The field that a folded key stands for.
pub fn alias_of(key: &str) -> Option<&'static str> {
    alias_position(key).map(|at| ALIASES[at].1)
}

fn alias_position(key: &str) -> Option<usize> {
    ALIASES.iter().position(|(alias, _)| *alias == key)
}

fn is_other(given: &Given) -> bool {
    matches!(given, Given::Other(_))
}

/// Why a front-matter key is in no field.
enum LeftOut {
    NotAField,
    /// It is one letter away from this field's name.
    Misspelt(&'static str),
    /// It names a field that front matter spells with a prefix.
    LacksPrefix(&'static Field),
    /// It is an alias of this field, which has a value already.
    AlreadyGiven(&'static str),
}

impl LeftOut {
    fn describe(&self, key: &str) -> String {
        match self {
            Self::NotAField => key.to_owned(),
            Self::Misspelt(field) => format!("{key} (is it {field}?)"),
            Self::LacksPrefix(field) => {
                format!("{key} (the field is written {})", field.front_matter_key())
            }
            Self::AlreadyGiven(field) => format!("{key} ({field} is already given)"),
        }
    }
}

/// Puts a front-matter key's value in its field, or says why it is left out.
fn add_key(file: &mut FileDraft, kind: Kind, written: &str, given: Given) -> Option<LeftOut> {
    let key = fold(written);
    if let Some(field) = kind.field(&key).filter(|field| field.later) {
        return Some(LeftOut::LacksPrefix(field));
    }
    let named = kind.fields().find(|field| field.front_matter_key() == key);
    match (named, alias_position(&key).and_then(|at| kind.field(ALIASES[at].1))) {
        (Some(field), _) if field.many => file.draft.merge(field.name, given),
        (Some(field), _) => file.draft.fields.push((field.name.into(), given)),
        (None, None) if key == "format" && is_ours(&given) => file.draft.fields.push((key, given)),
        (None, None) => {
            let near = nearest(&key, kind.fields().map(|field| field.name))
                .filter(|near| key.len() < 64 && strsim::damerau_levenshtein(near, &key) <= 1);
            return Some(near.map_or(LeftOut::NotAField, LeftOut::Misspelt));
        }
        // Site generators use `url` for the page's own path.
        (None, Some(_)) if key == "url" && is_path(&given) => return Some(LeftOut::NotAField),
        (None, Some(field)) if key == "url" && value(field, &given).is_err() => {
            keep_whole_addresses(file, field, written, given);
        }
        (None, Some(field)) if !field.many && !file.draft.is_blank(field.name) => {
            return Some(LeftOut::AlreadyGiven(field.name));
        }
        (None, Some(field)) => {
            file.note_inference(format!("{written} read as {}", field.name));
            if field.many {
                file.draft.merge(field.name, given);
            } else {
                file.draft.fields.retain(|(name, _)| name != field.name);
                file.draft.fields.push((field.name.into(), given));
            }
        }
    }
    None
}

/// Keeps the valid addresses in `url`, and warns about the others. That key was written for another
/// tool, so a bad value must not make the file fail.
fn keep_whole_addresses(file: &mut FileDraft, sources: &Field, written: &str, given: Given) {
    let Given::List(items) = given else { return leave_out_address(file, written) };
    let is_whole = |item: &String| value(sources, &Given::Text(item.clone())).is_ok();
    let (whole, malformed): (Vec<_>, Vec<_>) = items.into_iter().partition(is_whole);
    file.draft.merge(sources.name, Given::List(whole));
    if !malformed.is_empty() {
        leave_out_address(file, &format!("an item of {written}"));
    }
}

fn leave_out_address(file: &mut FileDraft, what: &str) {
    let notice = format!("left out: {what}, which is not one whole http:// or https:// address");
    file.warn(notice);
    file.uncovered.push(format!("the malformed address in {what}"));
}

/// Whether a `format` key is Cairn's. Other tools use it too, as in `format: html`.
fn is_ours(format: &Given) -> bool {
    matches!(format, Given::Text(format) if format.starts_with("cairn/"))
}

pub fn is_path(url: &Given) -> bool {
    matches!(url, Given::Text(url) if !url.contains("://"))
}
