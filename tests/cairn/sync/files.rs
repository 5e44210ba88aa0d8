//! Which files are taken, and what becomes of a bad one.

use serde_json::json;

use super::{Team, report};
use crate::support::*;

#[test]
fn what_is_no_lesson_is_skipped_and_named_once() {
    let team = Team::new();
    team.cli.write(".git/HEAD", "");
    team.cli.write(".gitignore", "*.local.md\n/docs/build/\n");
    team.write("2024/.gitignore", "!kept.local.md\n");
    let taken = [
        "2024/kept.local.md",
        "2024/outage/README.md",
        "a.qmd",
        "b.MDX",
        "incident-template-sent-twice.md",
    ];
    let skipped = [
        ("0000-Postmortem_Template.md", "template"),
        ("AGENTS.md", "readme"),
        ("README.md", "readme"),
        ("_drafts/c.md", "draft"),
        ("build/", "ignored"),
        ("chart.png", "other"),
        ("d.local.md", "ignored"),
        ("private/", "excluded"),
        ("templates/e.md", "template"),
    ];
    for file in taken.into_iter().chain(skipped.map(|(file, _)| file)).chain([".hidden.md"]) {
        let inside = if file.ends_with('/') { "x.md" } else { "" };
        team.write(&format!("{file}{inside}"), report(file, ""));
    }
    team.write("acme-template.md", "# Title\n\n## Summary\n\n## Impact\n\n## Cause\n");
    team.write("wip.md", "---\ndraft: true\n---\nNot yet.");
    team.write("package.json", r#"{"name": "site"}"#);
    team.write("schema.json", schema("A schema").to_string());
    std::os::unix::fs::symlink("a.qmd", team.path("link.md")).unwrap();

    let ran = team
        .run(&["--exclude", "private", "--json"])
        .expect(0)
        .warns("2 drafts (_drafts/c.md, wip.md)");
    assert_eq!(ran.stderr.matches("skipped").count(), 1);
    let said = ran.json();
    let files: Vec<_> = said["files"].as_array().unwrap().iter().map(|it| &it["file"]).collect();
    assert_eq!(files, [&taken[..], &["schema.json"]].concat());
    let more = [("acme-template.md", "template"), ("package.json", "other"), ("link.md", "other")];
    for (file, reason) in skipped.into_iter().chain(more) {
        let entry = json!({"file": file, "reason": reason});
        assert!(said["skipped"].as_array().unwrap().contains(&entry), "{entry} in {said}");
    }
}

#[test]
fn a_bad_file_stops_no_other_and_keeps_its_lesson() {
    let team = Team::new();
    team.write("a.md", report("Alpha", ""));
    team.sync([1, 0, 0, 0]);
    team.write("a.md", "---\ntitle: Never closed\n");
    team.write("b c.md", report("Beta", ""));
    team.write("b  c.md", report("Beta", ""));
    team.write("key.md", format!("# {}\n\nIt leaked.", made_up_token()));
    team.write("schema.md", "---\nkey: order id\n---\n# A schema\n\nText.");
    team.write("\u{1b}[2J.md", report("Gamma", ""));
    team.run(&["--prune", "--force"])
        .expect(1)
        .says("1 new, 0 revised, 0 retracted, 0 unchanged, 5 failed")
        .warns("a.md: the front matter that opens with --- is never closed")
        .warns("b c.md: its path differs from another only in spaces")
        .warns("schema.md: no kind is given")
        .lacks("\u{1b}");
    team.run(&["--json"]).expect(1).lacks(&made_up_token());
    assert_eq!(team.titles(), ["Alpha", "Beta"]);
}

#[test]
fn wrong_usage_names_the_fix() {
    let team = Team::new();
    let key = team.cli.key_file(&team.owner);
    let sync = |args: &[&str]| {
        team.cli.run(&[&["sync", "--key", &key, "--server", &team.server.url], args].concat())
    };
    sync(&["docs", "--as", "a/b"]).expect(2).warns("such as incidents");
    sync(&["docs", "--as", ".."]).expect(2);
    sync(&["docs", "--as", "ops", "--link-base", "javascript:x"]).expect(2).warns("https://");
    sync(&["missing", "--as", "ops"]).expect(1).warns("missing: No such file");
}

#[test]
fn a_summary_that_was_taken_from_the_body_is_shown_once() {
    let team = Team::new();
    team.write("a.md", "# Alpha\n\n## Summary\n\nCards were charged twice.\n");
    team.sync([1, 0, 0, 0]);
    assert_eq!(team.record("a.md")["summary"], "Cards were charged twice.");
    let page = team.server.get(&format!("/r/{}", team.at("a.md"))).text;
    assert_eq!(page.split_once("<main>").unwrap().1.matches("charged twice").count(), 1);
}

#[test]
fn a_file_that_stands_in_for_a_report_does_not_replace_or_retract_its_lesson() {
    let team = Team::new();
    team.write("a.md", report("Alpha", ""));
    team.write("b.json", schema("A schema").to_string());
    team.write("c.md", "<!-- Copyright -->\n---\ndraft: true\n---\n# Gamma\n\nNot yet.");
    team.write("d.md", "<!-- Copyright -->\n---\ntitle: Delta\n---\nReady.");
    team.sync([3, 0, 0, 0]).warns("1 draft (c.md)");
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n";
    team.write("a.md", pointer);
    team.write("b.json", pointer);
    team.write("d.md", "<!DOCTYPE html>\n<html><body>\n\nDelta\n\n</body></html>");
    team.run(&["--prune", "--force"])
        .expect(1)
        .says("3 failed")
        .warns("b.json: this is a Git LFS pointer")
        .warns("d.md: this is HTML");
    assert_eq!(team.titles(), ["A schema", "Alpha", "Delta"]);
}

#[test]
fn a_synced_file_is_verified_as_a_file() {
    let team = Team::new();
    let text = "---\nowner: Ada\nfixes: b.md\n---\n## Summary\n\nIt ran \"twice\". ![](c.png)\n";
    team.write("2024-03-02-paid-twice.md", "An earlier text.");
    team.write("b.md", report("Beta", ""));
    team.write("c.md", report("Gamma", ""));
    team.sync([3, 0, 0, 0]);
    team.write("2024-03-02-paid-twice.md", text);
    team.run(&["--link-base", "https://git.example/ops"]).expect(0);
    let verify = |text: &str| {
        team.write("2024-03-02-paid-twice.md", text);
        team.cli.run(&["verify", "docs/2024-03-02-paid-twice.md", "--server", &team.server.url])
    };
    let name = team.at("2024-03-02-paid-twice.md");
    verify(&text.replace('\n', "\r\n"))
        .expect(0)
        .says(&format!("verified {name}"))
        .says("synced from ops/2024")
        .says("not covered by any signature: the front-matter key owner");
    verify("An earlier text.").expect(0).warns("superseded by");
    for (old, new) in [
        ("twice", "once"),
        ("b.md", "c.md"),
        ("fixes: b.md\n", ""),
        ("owner: Ada", "occurred: 2020"),
    ] {
        verify(&text.replace(old, new)).expect(1).lacks("verified");
    }
}
