//! Properties of every record, and the spellings that each type accepts.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::draft::Given;
use super::field::{Field, Type};
use super::*;
use crate::identity::Identity;

/// Text that means something to YAML, JSON, Markdown, case folding or Unicode composition.
#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    " ", "  ", "\t", "\n", "\n\n", "\r\n", "\r", "\n---\n", "\n...\n", "+++", "# ", " #", ": ", "- ",
    "|", ">", "\"", "'", "\\", ",", "{", "[", "]", "&", "*", "%", "~", "null", "no", "1.10", "word",
    "\u{a0}", "\u{2000}", "\u{2028}", "\u{3000}", "\u{200b}", "\u{202e}", "\u{feff}", "\u{e0041}",
    "e", "J", "İ", "Σ", "ẞ", "\u{212b}", "\u{301}", "\u{30c}", "\u{323}", "\u{338}", "\u{345}",
    "\u{1100}", "\u{1161}", "重", "～", "😀",
];

fn text() -> impl Strategy<Value = String> {
    let allowed = |c: &char| !c.is_control() && !matches!(c, '\u{fffe}' | '\u{ffff}');
    let piece = prop_oneof![
        6 => select(AWKWARD).prop_map(String::from),
        1 => any::<char>().prop_filter("refused", allowed).prop_map(String::from),
    ];
    prop::collection::vec(piece, 0..8).prop_map(|pieces| pieces.concat())
}

fn code() -> impl Strategy<Value = String> {
    text().prop_map(|text| visible::visible(&text.replace('\r', "\n")).into_owned())
}

fn spelling(holds: Type) -> BoxedStrategy<String> {
    match holds {
        Type::Line(_) | Type::Markdown | Type::Sql | Type::Label => text().boxed(),
        Type::Plan => code().boxed(),
        Type::Files => prop::collection::btree_map("[a-c]{1,2}(/[a-c])?\\.py", code(), 0..4)
            .prop_map(|files| {
                files.iter().rev().map(|(path, text)| format!("==> {path} <==\n{text}\n")).collect()
            })
            .boxed(),
        Type::Choice(choices) => {
            select(choices).prop_map(|(word, _)| word.to_uppercase().replace('-', " ")).boxed()
        }
        Type::Duration => (1..100_000, select(&["s", " minutes", "h", "d", " weeks"][..]))
            .prop_map(|(count, unit)| format!("{count}{unit}"))
            .boxed(),
        Type::Date => (0..10_000, 1..=12, 1..=28)
            .prop_map(|(year, month, day)| format!("{year:04}/{month}/{day} 23:59"))
            .boxed(),
        Type::Time => (1971..3_000, 0..24, select(&["Z", "+05:30", "-08:00"][..]))
            .prop_map(|(year, hour, zone)| format!("{year}-01-31T{hour:02}:00:59{zone}"))
            .boxed(),
        Type::Url => text()
            .prop_map(|path| {
                format!(" https://a.example/{}", path.replace([' ', '\t', '\r', '\n'], ""))
            })
            .boxed(),
        Type::Name => any::<[u8; 32]>().prop_map(hex::encode_upper).boxed(),
        Type::Key => any::<[u8; 32]>()
            .prop_map(|seed| hex::encode(Identity::from_seed(seed).key().as_bytes()))
            .boxed(),
    }
}

fn given(field: &'static Field) -> impl Strategy<Value = (String, Given)> {
    let value = match field.many {
        true => prop::collection::vec(spelling(field.holds), 0..4).prop_map(Given::List).boxed(),
        false => spelling(field.holds).prop_map(Given::Text).boxed(),
    };
    let value =
        if field.required { value } else { prop_oneof![Just(Given::Nothing), value].boxed() };
    value.prop_map(|value| (field.name.to_owned(), value))
}

fn record() -> impl Strategy<Value = Record> {
    let of_kind = |kind: &'static Kind| {
        let fields: Vec<_> = kind.fields().map(given).collect();
        fields.prop_map(|fields| Draft { fields }.with("kind", kind.as_str()))
    };
    let drafts = prop::strategy::Union::new(Kind::ALL.iter().map(of_kind));
    drafts.prop_filter_map("a required field is blank", |draft| match draft.normalise() {
        Err(DraftError::Invalid(errors))
            if errors.iter().all(|e| e.message.contains("required")) =>
        {
            None
        }
        normalised => Some(normalised.unwrap()),
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn normalising_twice_changes_nothing(record in record()) {
        let again: Draft = serde_json::from_str(record.as_str())?;
        prop_assert_eq!(again.normalise()?, record);
    }

    #[test]
    fn markdown_round_trips(record in record()) {
        let file = read_file(record.to_markdown().as_bytes(), None)?;
        prop_assert_eq!(file.draft.normalise()?, record);
        prop_assert!(file.notices.is_empty());
        prop_assert!(file.uncovered().is_ok());
    }

    /// With any field names and characters, since a later release's records are kept as they are.
    #[test]
    fn the_bytes_are_those_of_rfc_8785(
        known in record(),
        unknown in prop::collection::vec((text(), prop::collection::vec(any::<char>(), 0..8)), 0..6),
    ) {
        let mut json = serde_json::to_value(&known)?;
        for (field, value) in unknown {
            json[field] = String::from_iter(value).into();
        }
        let canonical = serde_json_canonicalizer::to_string(&json)?;
        let record: Record = serde_json::from_value(json)?;
        prop_assert_eq!(record.as_str(), &canonical);
        prop_assert_eq!(Record::parse(canonical.as_bytes())?, record);
    }
}

#[test]
fn a_record_has_one_spelling() {
    let parse = |text: &str| Record::parse(text.as_bytes());
    assert_eq!(
        parse(r#"{"format":"cairn/1","kind":"later","new":["b","a"]}"#).unwrap().kind(),
        None
    );
    for second_spelling in [
        r#"{"kind":"later","format":"cairn/1"}"#,
        r#"{"format": "cairn/1","kind":"later"}"#,
        r#"{"format":"cairn\/1","kind":"later"}"#,
        r#"{"format":"cairn/1","kind":"first","kind":"later"}"#,
        "{\"format\":\"cairn/1\",\"kind\":\"later\"}\n",
    ] {
        assert!(matches!(parse(second_spelling), Err(RecordError::NotCanonical)));
    }
    assert!(matches!(parse(r#"{"format":"cairn/2","kind":"a"}"#), Err(RecordError::Format)));
    assert!(matches!(parse(r#"{"format":"cairn/1","kind":1}"#), Err(RecordError::Shape(_))));
}

/// The field's value in the record, or the message that refuses it.
fn normalised(kind: Kind, field: &str, text: &str) -> String {
    let required = kind.fields().filter(|field| field.required);
    let draft = required.fold(Draft::new(kind), |draft, field| draft.with(field.name, "x"));
    match draft.with(field, text).normalise() {
        Ok(record) => record.list(field).join("|"),
        Err(error) => error.to_string(),
    }
}

#[test]
fn durations_have_one_form() {
    let read = |text| normalised(Kind::DedupSchema, "retention", text);
    for (text, expected) in [
        ("24h", "1d"),
        ("PT24H", "1d"),
        ("P1W", "7d"),
        ("2 Weeks", "14d"),
        ("1.5h", "90m"),
        ("1 day, 1 second", "86401s"),
        ("Forever", "forever"),
    ] {
        assert_eq!(read(text), expected);
    }
    for (text, cause) in [
        ("24", "bare number"),
        ("6M", "months and years"),
        ("1 year", "months and years"),
        ("0s", "above zero"),
        ("-1h", "above zero"),
        ("1500ms", "whole number"),
        ("99999999999999999999d", "not a duration"),
    ] {
        assert!(read(text).contains(cause), "{}", read(text));
    }
}

#[test]
fn dates_keep_the_day_that_was_written() {
    let read = |text| normalised(Kind::Postmortem, "occurred", text);
    for text in [
        "2019/02/08",
        "2019-2-8",
        "8 Feb 2019",
        "Feb. 8, 2019",
        "Friday, 8th of February 2019",
        "Fri, 08 Feb 2019 23:59:00 -0800",
        "2019-02-08 00:01:00 +14:00",
    ] {
        assert_eq!(read(text), "2019-02-08");
    }
    assert_eq!([read("February 2019"), read("2019")], ["2019-02", "2019"]);
    for (text, cause) in
        [("8.2.19", "ambiguous"), ("2019-02-29", "no such day"), ("today", "not a date")]
    {
        assert!(read(text).contains(cause), "{}", read(text));
    }
}

#[test]
fn limits_count_characters_after_normalising() {
    let read = |field, text: &str| normalised(Kind::Postmortem, field, text);
    assert_eq!(read("title", &"e\u{301}".repeat(300)), "é".repeat(300));
    assert_eq!(read("title", &"é".repeat(301)), "title: 301 characters: shorten it to 300");
    let tags = |count: usize| (0..count).map(|n| format!("t{n}, T{n},")).collect::<String>();
    assert_eq!(read("tags", &tags(64)).split('|').count(), 64);
    assert!(read("tags", &tags(65)).contains("more than 64 items"));

    let with_body = |length| {
        Draft::new(Kind::Postmortem).with("title", "T").with("body", "b".repeat(length)).normalise()
    };
    let room = MAX_RECORD_BYTES + 1 - with_body(1).unwrap().as_bytes().len();
    assert_eq!(with_body(room).unwrap().as_bytes().len(), MAX_RECORD_BYTES);
    assert_eq!(with_body(room + 1), Err(DraftError::TooLarge(MAX_RECORD_BYTES + 1)));
}

#[test]
fn every_fault_is_reported_at_once_and_no_credential_is_quoted() {
    let token = format!("ghp_{}", "Q7".repeat(18));
    let draft = Draft::new(Kind::Postmortem)
        .with("titel", "T")
        .with("body", "one\r\ntwo\u{7}")
        .with("outcomes", "duplicates")
        .with("sources", &token);
    let message = draft.normalise().unwrap_err().to_string();
    for part in [
        "titel: not a postmortem field: the nearest is \"title\"",
        "body: line 2 has the control character U+0007",
        "outcomes: \"duplicates\" is not a choice: the nearest is \"duplicate\"",
        "sources: \"[credential removed]\"",
        "title: required",
    ] {
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn only_what_is_near_is_suggested() {
    let draft = Draft::new(Kind::Postmortem).with("title", "T").with("body", "B");
    let draft = draft.with("causes", "race-condition").with("severity", "high");
    let error = draft.normalise().unwrap_err().to_string();
    assert!(!error.contains("nearest"), "{error}");
    assert!(error.contains("one of check-then-act, ") && error.contains("use title, "), "{error}");
}
