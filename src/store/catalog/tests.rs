use fastrand::Rng;
use tempfile::TempDir;

use super::*;
use crate::identity::Identity;
use crate::record::{Draft, Kind, Record};

const BODIES: [&str; 8] = [
    "The customer was charged again.",
    "Set the `Nats-Msg-Id` header.",
    "An id in a msg from NATS.",
    "INSERT INTO seen VALUES ($1) ON CONFLICT DO NOTHING",
    "A conflict was going on at the café.",
    "It threw org.postgresql.util.PSQLException here.",
    "消息被重复处理了两次。",
    "A duplicate key broke a unique constraint.",
];

fn lesson(body: &str) -> Record {
    Draft::new(Kind::Postmortem).with("title", "Lesson").with("body", body).normalise().unwrap()
}

struct Catalog {
    writer: Writer,
    size: u64,
    folder: TempDir,
}

impl Catalog {
    fn of(bodies: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let (writer, _) = Writer::open(folder.path()).unwrap();
        let mut catalog = Self { writer, size: 0, folder };
        catalog.add(bodies);
        catalog
    }

    fn add(&mut self, bodies: &[&str]) {
        for body in bodies {
            let document = Document {
                first: self.size,
                record: lesson(body).into(),
                signed: vec![Signed::By(Identity::from_seed([1; 32]).key())],
                withdrawn: false,
                verdicts: Vec::new(),
                depends_on: Vec::new(),
            };
            self.writer.add(&document, || ()).unwrap();
            self.size += 1;
        }
        self.writer.commit(&Progress::default()).unwrap();
    }

    fn search(&self, typed: &str, cursor: Option<Cursor>) -> reader::Hits {
        let search = Search { words: Words::parse(typed), limit: 5, cursor, ..Search::default() };
        self.writer.reader().unwrap().search(&search, self.size).unwrap()
    }
}

/// The snippet, with its matches in brackets.
fn snippet(body: &str, typed: &str) -> String {
    let Snippet(runs) = Snippet::of(&lesson(body), &Words::parse(typed));
    runs.into_iter().map(|(text, hit)| if hit { format!("[{text}]") } else { text }).collect()
}

#[test]
fn words_are_found_as_people_type_them() {
    let catalog = Catalog::of(&BODIES);
    for (typed, expected) in [
        ("charges", &[0][..]),
        ("Nats-Msg-Id", &[1]),
        ("ON CONFLICT", &[3, 4]),
        ("\"ON CONFLICT\"", &[3]),
        ("“on conflict”", &[3]),
        ("cafe", &[4]),
        ("CAFE\u{301}", &[4]),
        ("psqlexception", &[5]),
        ("postgresql.util", &[5]),
        ("重复", &[6]),
        ("absent", &[]),
    ] {
        let hits = catalog.search(typed, None);
        assert_eq!((&hits.firsts[..], hits.partial), (expected, false), "{typed}");
    }
}

#[test]
fn a_pasted_error_gives_the_best_partial_matches() {
    let pasted =
        r#"ERROR: duplicate key value violates unique constraint "seen_pkey" [23505] (id)=("#;
    let hits = Catalog::of(&BODIES).search(pasted, None);
    assert_eq!((hits.firsts[0], hits.partial), (7, true));
}

#[test]
fn paging_skips_and_repeats_nothing_while_others_publish() {
    for typed in ["", "retry", "retry absent"] {
        let bodies: Vec<_> =
            (0..23).map(|n| "retry ".repeat(1 + n % 4) + &"pad ".repeat(n % 3)).collect();
        let mut catalog = Catalog::of(&bodies.iter().map(String::as_str).collect::<Vec<_>>());
        let mut hits = catalog.search(typed, None);
        let mut seen = hits.firsts;
        while let Some(cursor) = hits.next {
            catalog.add(&["retry retry retry", "other words, which shift every score"]);
            hits = catalog.search(typed, Some(cursor.to_string().parse().unwrap()));
            seen.append(&mut hits.firsts);
        }
        seen.sort_unstable();
        assert_eq!(seen, Vec::from_iter(0..23), "{typed}");
    }
}

#[test]
fn a_purge_leaves_no_term_of_a_removed_record() {
    // Terms are stored by their prefixes, so searching the files' bytes would miss them.
    let is_in_files = |folder: &TempDir| {
        let searcher = tantivy::Index::open_in_dir(folder).unwrap().reader().unwrap().searcher();
        searcher.doc_freq(&query::text_term("custom")).unwrap() > 0
    };
    let mut catalog = Catalog::of(&BODIES);
    catalog.writer.remove(0);
    catalog.add(&[]);
    assert!(catalog.search("customer", None).firsts.is_empty() && is_in_files(&catalog.folder));
    catalog.writer = catalog.writer.purge().unwrap();
    assert!(!is_in_files(&catalog.folder));
    assert_eq!(catalog.search("cafe", None).firsts, [4]);
}

#[test]
fn a_snippet_marks_the_words_as_they_were_written() {
    assert_eq!(snippet(BODIES[0], "charges"), "The customer was [charged] again.");
    assert_eq!(snippet(BODIES[1], "nats-msg-id"), "Set the [Nats]-[Msg]-[Id] header.");
    assert_eq!(snippet(BODIES[4], "cafe"), "A conflict was going on at the [café].");
    assert_eq!(snippet(BODIES[6], "重复"), "消息被[重][复]处理了两次。");
    assert_eq!(snippet("## Cause\n\nIt kept **dying**.", "die"), "Cause It kept [dying].");
    assert_eq!(
        snippet("One retry, then a second retry.", "retry"),
        "One [retry], then a second [retry]."
    );
    assert_eq!(snippet(BODIES[0], ""), BODIES[0]);
}

#[test]
fn a_snippet_is_the_passage_with_the_most_words() {
    let filler = "filler ".repeat(100);
    let shown =
        snippet(&format!("A lease. {filler}The lease expired early. {filler}"), "lease expires");
    assert!(shown.contains("The [lease] [expired] early."), "{shown}");
    assert!(shown.starts_with("… filler ") && shown.ends_with(" filler …"), "{shown}");
}

#[test]
fn any_text_is_a_query_and_has_a_short_snippet() {
    let long = "é".repeat(300);
    let pieces = [
        "retry", " ", "\"", "-", ":", "[", "*", "\n", "重", "😀", "İ", "ﬃ", "\u{301}", "\u{345}",
        &long,
    ];
    let (catalog, mut rng) = (Catalog::of(&BODIES), Rng::with_seed(1));
    let mut text =
        |most| (0..rng.usize(..most)).map(|_| rng.choice(pieces).unwrap()).collect::<String>();
    for _ in 0..200 {
        let (body, typed) = (text(60) + ".", text(8));
        assert!(catalog.search(&typed, None).firsts.len() <= 5);
        assert!(Snippet::of(&lesson(&body), &Words::parse(&typed)).plain().len() < 500);
    }
}
