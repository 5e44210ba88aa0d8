//! What `cairn publish` says of files that were written for other tools.

use cairn::record::{Record, read_file};

use super::User;
use crate::support::*;

fn read(text: &str) -> (Record, String) {
    let file = read_file(text.as_bytes(), None).unwrap();
    (file.draft.normalise().unwrap(), file.notices.join("\n"))
}

#[test]
fn many_files_notices_are_summed_up_and_the_failures_come_last() {
    let server = Server::start();
    let user = User::named("Ada", &server.url);
    for number in 0..30 {
        let keys = format!("uuid: u{number}\nurl: https://a.example/{number}");
        user.write(&format!("all/{number}.md"), format!("---\n{keys}\n---\n# No. {number}\nText."));
    }
    user.write("all/0-scan.md", "%PDF-1.7");
    user.write("all/cut.md", "---\nsummary: Incident #42\n---\n# Cut\n\nA retry.");

    let said = user.run(&["publish", "all"]).expect(1).stderr;
    let said: Vec<_> = said.lines().filter(|line| !line.contains("Ada")).collect();
    let expected = [
        "31 files: no kind is given",
        "31 files: title taken from the first heading",
        "30 files: url read as sources",
        "left out: uuid in 30",
        "to see these file by file, give --verbose",
        "all/cut.md: summary ends at a #",
        "all/0-scan.md: this is a PDF",
        "error: 31 published, 0 unchanged, 1 failed",
    ];
    let from = said.len() - expected.len();
    assert!(from <= 1, "{said:#?}");
    for (line, start) in said[from..].iter().zip(expected) {
        assert!(line.starts_with(start), "{said:#?}");
    }
    user.run(&["publish", "all", "--verbose"]).expect(1).warns("all/7.md: left out: uuid");
}

#[test]
fn a_failure_is_said_even_when_the_commons_cannot_be_reached() {
    let server = Server::start();
    let user = User::named("Ada", &server.url);
    user.write("scan.md", "%PDF-1.7");
    user.write("good.md", "# Charged twice\n\nA retry.");
    drop(server);
    user.run(&["publish", "scan.md", "good.md", "--retries", "0"]).expect(3).warns("this is a PDF");
}

#[test]
fn a_malformed_url_alias_is_left_out_but_a_malformed_source_is_refused() {
    let bad = "https://a.example/a), [more](https://a.example/b";
    let (record, notices) = read(&format!("---\ntitle: T\nurl: {bad}\n---\nB"));
    assert_eq!(record, read("# T\nB").0);
    assert!(notices.contains("left out: url, which is not one whole"), "{notices}");

    let (record, notices) = read(&format!("---\nurl: ['{bad}', 'https://b.example']\n---\n# T\nB"));
    assert_eq!(record.list("sources"), ["https://b.example"]);
    assert!(notices.contains("left out: an item of url"), "{notices}");

    let own = read_file(format!("---\nsources: {bad}\n---\n# T\nB").as_bytes(), None).unwrap();
    assert!(own.draft.normalise().is_err());
}

#[test]
fn a_date_is_ambiguous_only_if_it_could_be_two_days() {
    let occurred = |date| {
        let file = read_file(format!("---\noccurred: {date}\n---\n# T\nB").as_bytes(), None);
        match file.unwrap().draft.normalise() {
            Ok(record) => record.get("occurred").unwrap().to_owned(),
            Err(error) => error.to_string(),
        }
    };
    for (written, read) in [
        ("13.03.2025", "2025-03-13"),
        ("3/13/2025 9:12 AM", "2025-03-13"),
        ("04-04-2025", "2025-04-04"),
        ("12.03.2025", "ambiguous"),
        ("13.03.25", "ambiguous"),
        ("13.13.2025", "no such day"),
        ("30.02.2025", "no such day"),
    ] {
        assert!(occurred(written).contains(read), "{written}: {}", occurred(written));
    }
}

#[test]
fn an_embedded_image_is_named_as_what_makes_a_file_too_large() {
    let cli = Cli::new();
    for bytes in [200_000, 3_000_000] {
        let image = format!("[image1]: <data:image/png;base64,{}>", "A".repeat(bytes));
        cli.write("doc.md", format!("# T\n\n![][image1]\n\n{image}\n"));
        cli.run(&["name", "doc.md"]).expect(1).warns("mbedded images").warns("a link to the image");
        cli.write("doc.md", format!("# T\n\n{}\n![](data:image/png;base64,AA)", "a".repeat(bytes)));
        cli.run(&["name", "doc.md"]).expect(1).warns("shorten or split it");
    }
}

#[test]
fn a_doubtful_title_keeps_its_name_and_is_pointed_out() {
    for (text, title, doubt) in [
        ("Charged.\n\n## Summary\n\nB", "Summary", Some("names only a section")),
        ("# 1. Overview {#a}\n\nB", "1. Overview {#a}", Some("names only a section")),
        ("### Status: final\n\n# Charged twice\n\nB", "Status: final", Some("comes later")),
        ("### Final\n\n#\u{a0}Charged twice\n\nB", "Final", Some("no-break space")),
        ("## Summary of a double charge\n\n## Cause\nB", "Summary of a double charge", None),
        ("---\ntitle: Summary\n---\nB", "Summary", None),
    ] {
        let (record, notices) = read(text);
        assert_eq!(record.title(), title);
        assert_eq!(notices.contains(doubt.unwrap_or("the title is")), doubt.is_some(), "{notices}");
    }
}
