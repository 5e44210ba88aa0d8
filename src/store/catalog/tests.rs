use fastrand::Rng;
use itertools::Itertools;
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
                retracted: None,
                verdicts: Vec::new(),
                depends_on: Vec::new(),
            };
            self.writer.add(&document, || ()).unwrap();
            self.size += 1;
        }
        self.writer.commit(&Progress::default()).unwrap();
    }

    fn search(&self, typed: &str, cursor: Option<Cursor>) -> Hits {
        let search = Search { words: Words::parse(typed), limit: 5, cursor, ..Search::default() };
        self.writer.reader().unwrap().search(&search, self.size).unwrap()
    }
}

impl Hits {
    fn firsts(&self) -> Vec<u64> {
        self.ranks.iter().map(|rank| rank.first).collect()
    }

    fn close(&self) -> Vec<u64> {
        self.ranks.iter().filter(|rank| rank.close).map(|rank| rank.first).collect()
    }
}

/// The snippet, with its matches in brackets.
fn snippet(body: &str, typed: &str) -> String {
    let Snippet(runs) = Snippet::of(&lesson(body), &Catalog::of(&[body]).search(typed, None).marks);
    runs.into_iter().map(|(text, hit)| if hit { format!("[{text}]") } else { text }).collect()
}

#[test]
fn words_are_found_as_people_type_them() {
    let catalog = Catalog::of(&BODIES);
    for (typed, expected) in [
        ("charges", &[0][..]),
        ("Nats-Msg-Id", &[1]),
        ("ON CONFLICT", &[3]),
        ("conflict on", &[4, 3]),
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
        assert_eq!((&hits.firsts()[..], hits.partial), (expected, false), "{typed}");
    }
}

#[test]
fn a_pasted_error_gives_the_best_partial_matches() {
    let pasted =
        r#"ERROR: duplicate key value violates unique constraint "seen_pkey" [23505] (id)=("#;
    let hits = Catalog::of(&BODIES).search(pasted, None);
    assert_eq!((hits.firsts()[0], hits.partial), (7, true));
}

#[test]
fn paging_skips_and_repeats_nothing_while_others_publish() {
    for typed in ["", "retry", "retry absent"] {
        let bodies: Vec<_> =
            (0..23).map(|n| "retry ".repeat(1 + n % 4) + &"pad ".repeat(n % 3)).collect();
        let mut catalog = Catalog::of(&bodies.iter().map(String::as_str).collect::<Vec<_>>());
        let mut hits = catalog.search(typed, None);
        let mut seen = hits.firsts();
        while let Some(cursor) = hits.next {
            catalog.add(&["retry retry retry", "other words, which shift every score"]);
            hits = catalog.search(typed, Some(cursor.to_string().parse().unwrap()));
            seen.extend(hits.firsts());
        }
        seen.sort_unstable();
        assert_eq!(seen, Vec::from_iter(0..23), "{typed}");
    }
}

#[test]
fn a_word_is_found_by_its_other_names_and_an_identifier_by_its_parts() {
    let catalog = Catalog::of(&[
        "It was billed twice.",
        "PostgreSQL failed over.",
        "It acknowledged early.",
        "No `IdempotencyKey` was set.",
        "The `dedup_window` had passed.",
    ]);
    for (typed, expected) in [
        ("double", 0),
        ("duplicates", 0),
        ("more than once", 0),
        ("postgres", 1),
        ("ack", 2),
        ("idempotency key", 3),
        ("idempotency_key", 3),
        ("idempotencykey", 3),
        ("DedupWindow", 4),
    ] {
        assert_eq!(catalog.search(typed, None).close(), [expected], "{typed}");
    }
}

#[test]
fn a_task_is_close_to_the_lesson_that_dwells_on_its_kind_of_work() {
    let catalog = Catalog::of(&[
        "A job ran twice. The job was queued once, but a job is a job, so key each job.",
        "The disk filled while a job was running, and nobody was told until the morning.",
        "An email went twice. An email is an email, so key each email, or an email repeats.",
        "The certificate had expired, and so no browser would open the site that day.",
    ]);
    for (typed, close) in [
        ("Implement a job that resizes avatars", &[0][..]),
        ("Sidekiq class for resizing avatars", &[0]),
        ("Validate email syntax with a regex", &[]),
    ] {
        assert_eq!(catalog.search(typed, None).close(), close, "{typed}");
    }
}

#[test]
fn an_error_is_not_close_to_a_lesson_that_shares_only_the_askers_own_names() {
    let catalog = Catalog::of(&["The shop lost its orders.", "A disk filled.", "A lease ran out."]);
    for typed in [
        r#"MongoServerError: E11000 duplicate key error collection: shop.orders index: ref_1 dup key: { ref: "A-1001" }"#,
        "ERROR 1146 (42S02) at 10:00:01 pid=77: relation shop.orders is undefined, aborting import",
    ] {
        let hits = catalog.search(typed, None);
        assert_eq!((hits.firsts(), hits.nothing_close), (vec![0], true), "{typed}");
    }
}

#[test]
fn a_question_without_a_word_finds_nothing() {
    let catalog = Catalog::of(&BODIES);
    for typed in ["???", "*", "\"\"", "😀", "- -"] {
        let hits = catalog.search(typed, None);
        assert!(hits.ranks.is_empty() && hits.nothing_close, "{typed}");
    }
    assert_eq!(catalog.search(" ", None).ranks.len(), 5);
}

#[test]
fn a_question_that_names_a_file_or_a_route_is_no_trace() {
    for (typed, is_trace) in [
        ("my node.js worker does each job twice after we restart it", false),
        ("why does POST /api/v1/orders make two orders when it is slow", false),
        (r#"File "/app/jobs/pay.py", line 7, in run KeyError: 'id' was not found"#, true),
        ("java.io.IOException: closed at a.b.C.d(C.java:1) at a.b.C.e(C.java:2) ... 3 more", true),
        ("2025-03-13 10:00:01 level=warn job=pay id=77 attempt=2 lease was lost", true),
    ] {
        assert_eq!(typed::Typed::read(typed).is_trace, is_trace, "{typed}");
    }
}

#[test]
fn however_long_a_question_is_few_of_its_words_are_followed() {
    let words = (0..500).map(|n| format!("w{n}")).collect_vec();
    let catalog = Catalog::of(&[&words.join(" ")]);
    let searcher = catalog.writer.reader().unwrap().searcher;
    let identifiers = words.chunks(5).map(|parts| parts.join("_")).join(" ");
    for typed in [words.join(" "), format!("\"{}\"", words.join("-")), identifiers] {
        let words = Words::parse(&typed);
        let plan = plan::WordCounts::take(&words, &searcher).unwrap().plan(&words);
        let terms: usize = plan.leads.iter().map(|lead| lead.clue.names[0].len()).sum();
        assert!((32..=80).contains(&terms), "{terms}");
    }
}

/// A full page lets a search pass over records, which one long page never does.
#[test]
fn short_pages_forwards_and_back_give_what_one_long_page_does() {
    let mut rng = Rng::with_seed(2);
    let words = ["lease", "lock", "twice", "double", "kafka", "job", "email", "the", "pad"];
    let mut text = |most| {
        let length = rng.usize(1..most);
        (0..length).map(|_| words[rng.usize(..words.len()).max(rng.usize(..5))]).join(" ")
    };
    let mut catalog = Catalog::of(&[]);
    for _ in 0..3 {
        let bodies = (0..25).map(|_| text(12)).collect_vec();
        catalog.add(&bodies.iter().map(String::as_str).collect_vec());
    }
    let reader = catalog.writer.reader().unwrap();
    for typed in (0..20).map(|_| text(6)).chain([String::new()]) {
        let page = |limit, cursor| {
            let search = Search { words: Words::parse(&typed), limit, cursor, ..Search::default() };
            reader.search(&search, catalog.size).unwrap()
        };
        let mut pages = vec![page(7, None)];
        while let Some(next) = pages.last().unwrap().next.clone() {
            pages.push(page(7, Some(next)));
        }
        assert_eq!(pages.iter().flat_map(Hits::firsts).collect_vec(), page(99, None).firsts());
        assert!(pages[0].previous.is_none());
        for (earlier, later) in pages.iter().tuple_windows() {
            let back = page(7, later.previous.clone());
            assert_eq!(
                (back.ranks, back.previous),
                (earlier.ranks.clone(), earlier.previous.clone())
            );
        }
    }
}

#[test]
fn a_remembered_selection_follows_the_catalog() {
    let cosigned = vec![0, 63, 64, 130, 2_100, 2_150];
    let signers = Signers { cosigned: cosigned.clone(), ..Signers::default() };
    let signers = vec![signers.listed(false).remembered()];
    let mut catalog = Catalog::of(&[]);
    for added in [2_120, 40] {
        catalog.add(&vec!["lease"; added]);
        let expected = cosigned.iter().rev().copied().filter(|it| *it < catalog.size).collect_vec();
        for typed in ["", "lease"] {
            let (words, signers) = (Words::parse(typed), signers.clone());
            let search = Search { words, signers, limit: 9, ..Search::default() };
            let hits = catalog.writer.reader().unwrap().search(&search, catalog.size).unwrap();
            assert_eq!(hits.firsts(), expected);
        }
    }
}

#[test]
fn a_purge_leaves_no_term_of_a_removed_record() {
    // Terms are stored by their prefixes, so searching the files' bytes would miss them.
    let is_in_files = |folder: &TempDir| {
        let searcher = tantivy::Index::open_in_dir(folder).unwrap().reader().unwrap().searcher();
        searcher.doc_freq(&plan::text_term("custom")).unwrap() > 0
    };
    let mut catalog = Catalog::of(&BODIES);
    catalog.writer.remove(0);
    catalog.add(&[]);
    assert!(catalog.search("customer", None).ranks.is_empty() && is_in_files(&catalog.folder));
    catalog.writer = catalog.writer.purge().unwrap();
    assert!(!is_in_files(&catalog.folder));
    assert_eq!(catalog.search("cafe", None).firsts(), [4]);
}

#[test]
fn a_snippet_marks_the_words_as_they_were_written() {
    assert_eq!(snippet(BODIES[0], "charges"), "The customer was [charged] again.");
    assert_eq!(snippet(BODIES[1], "nats-msg-id"), "Set the [Nats]-[Msg]-[Id] header.");
    assert_eq!(snippet(BODIES[4], "cafe"), "A conflict was going on at the [café].");
    assert_eq!(snippet(BODIES[6], "重复"), "消息被[重][复]处理了两次。");
    assert_eq!(snippet("## Cause\n\nIt kept **dying**.", "die"), "Cause: It kept [dying].");
    assert_eq!(
        snippet("One retry, then a second retry.", "retry"),
        "One [retry], then a second [retry]."
    );
    assert_eq!(snippet(BODIES[0], ""), BODIES[0]);
    assert_eq!(
        snippet("It is ~~not~~ safe for 10<sup>6</sup> jobs.\n\n- [ ] Backups\n- [x] Alerts", ""),
        "It is [struck out: not] safe for 10^6 jobs. ☐ Backups · ☑ Alerts"
    );
}

#[test]
fn a_snippet_keeps_code_and_drops_markup() {
    for (body, typed, shown) in [
        ("Run `SELECT * FROM seen` in C#.", "seen", "Run SELECT * FROM [seen] in C#."),
        ("```\nSELECT * FROM seen -- #1\n```", "seen", "SELECT * FROM [seen] -- #1"),
        ("See [the lease](https://a.example/lease).", "lease", "See the [lease]."),
        ("A<br>`List<Order>` lease", "lease", "A List<Order> [lease]"),
        ("It broke.\n\n*Written from public sources.*", "sources", "It broke."),
    ] {
        assert_eq!(snippet(body, typed), shown);
    }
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
    let (catalog, mut rng) = (Catalog::of(&[&pieces.join(" ")]), Rng::with_seed(1));
    let mut text =
        |most| (0..rng.usize(..most)).map(|_| rng.choice(pieces).unwrap()).collect::<String>();
    for _ in 0..200 {
        let (body, typed) = (text(60) + ".", text(8));
        let hits = catalog.search(&typed, None);
        assert!(hits.ranks.len() <= 5);
        let Snippet(runs) = Snippet::of(&lesson(&body), &hits.marks);
        assert!(runs.iter().map(|(text, _)| text.len()).sum::<usize>() < 500);
    }
}
