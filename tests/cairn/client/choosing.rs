//! Which files `cairn publish` takes, and what it says of the rest.

use serde_json::Value;

use super::User;
use crate::support::*;

fn lesson(title: &str) -> String {
    format!("# {title}\n\nA retry ran the job again.\n")
}

/// The lines that a message asks for, put at the top of a file that has no front matter.
fn amended(advice: &str, text: &str) -> String {
    let (_, lines) = advice.split_once("start the file with:\n---\n").expect(advice);
    format!("---\n{}---\n{text}", lines.split_once("---\n").unwrap().0)
}

#[test]
fn publish_takes_from_a_folder_just_what_sync_does() {
    let server = Server::start();
    let user = User::named("Ada", &server.url);
    user.write("docs/.gitignore", "*.local.md\nbuild/\n");
    let taken = ["2024/outage/README.md", "a.md", "b.qmd"];
    let skipped = [
        "README.md",
        "0000-template.md",
        "templates/t.md",
        "drafts/deep/d.md",
        "e.local.md",
        "build/f.md",
        "private/g.md",
        ".hidden.md",
        "plan.toml",
        "package.json",
    ];
    for file in taken.into_iter().chain(skipped) {
        user.write(&format!("docs/{file}"), lesson(file));
    }
    let flags = ["docs", "--exclude", "private", "--dry-run", "--json"];
    let synced = user.run(&[&["sync", "--as", "ops"], &flags[..]].concat()).expect(0).json();
    assert_eq!(
        synced["files"].as_array().unwrap().iter().map(|it| &it["file"]).collect::<Vec<_>>(),
        taken
    );

    let planned =
        server.storing_nothing(|| user.run(&[&["publish"], &flags[..]].concat())).expect(0);
    assert!(!user.home().join("servers").exists());
    let planned = planned.warns("3 new, 0 unchanged").warns("2 ignored by Git").stdout;
    let published =
        user.run(&["publish", "docs", "--exclude", "private", "--json"]).expect(0).stdout;
    let named = |lines: &str| {
        let results = lines.lines().map(|line| line.parse::<Value>().unwrap());
        results.map(|it| (it["source"].clone(), it["name"].clone())).collect::<Vec<_>>()
    };
    assert_eq!(named(&planned), named(&published));
    assert_eq!(server.titles(""), ["b.qmd", "a.md", "2024/outage/README.md"]);
    user.run(&["publish", "docs/a.md", "--dry-run"])
        .expect(0)
        .says("unchanged")
        .says("docs/a.md: a.md");
}

#[test]
fn a_file_that_is_no_lesson_is_refused_for_its_real_cause() {
    let server = Server::start();
    let user = User::named("Ada", &server.url);
    let plan = "# Tries the handler\nrun = \"python3 app.py\"\n";
    let page = "<!DOCTYPE html>\n<html><body><h1>Outage</h1><p>It fell.</p></body></html>";
    for (file, text, cause) in [
        ("plan.toml", plan, "cairn trial"),
        ("plan", plan, "this is TOML"),
        ("compose.yaml", "# Services\nservices: {}\n", "a .yaml file is neither"),
        ("export.html", page, "this is HTML"),
        ("export.md", &page.replace("<p>", "\n\nWords\n\n<p>"), "this is HTML"),
        ("part.md", "<h1>Outage</h1><p>It fell.</p>", "this is HTML"),
        (
            "large.md",
            "version https://git-lfs.github.com/spec/v1\noid sha256:4d\nsize 9\n",
            "git lfs pull",
        ),
        ("template.md", "# Name of the incident\n\nWhat happened.", "it is a template"),
        (
            "a.md",
            "<!-- a -->\r\n\r\n<!-- b -->\r\n---\r\ndraft: true\r\n---\r\n# T\r\n\r\nB",
            "(draft: true)",
        ),
        ("b.md", "<!-- Licence -->\n---\ntitle: Ready\n---\nB", "move the comment below"),
    ] {
        user.write(file, text);
        server.storing_nothing(|| user.run(&["publish", file])).expect(1).warns(cause);
    }
    for command in ["name", "verify"] {
        user.run(&[command, "export.html"]).expect(1).warns("this is HTML").lacks("required");
    }
    user.write("logo.md", "<p align=center><img src=a.png></p>\n\n# Charged twice\n\nretries = 3");
    user.run(&["publish", "logo.md"]).expect(0);
}

#[test]
fn the_draft_from_a_failed_trial_is_published_only_once_it_is_finished() {
    let server = Server::start();
    let user = User::named("Ada", &server.url);
    let careless = serde_json::json!({
        "kind": "dedup-schema", "title": "No gate", "key": "id",
        "sql_setup": "CREATE TABLE seen (key text);", "sql_handler": "effect;",
    });
    user.write("schema.json", careless.to_string());
    user.run(&["trial", "schema.json", "--postmortem", "draft.md"]).expect(1).says("duplicated");
    for _ in 0..2 {
        let said = user.run(&["publish", "draft.md"]).expect(1).stderr;
        let prompt = said.split('"').nth(1).expect(&said);
        user.write("draft.md", user.read("draft.md").replace(prompt, "Nothing."));
    }
    user.run(&["publish", "draft.md"]).expect(0);
}

#[test]
fn a_doubtful_title_is_refused_with_the_lines_that_mend_it() {
    let server = Server::start();
    let user = User::named("Ada", &server.url);
    for (number, (text, title)) in [
        ("# **Summary** {#summary}\n\nA retry.", "Paid twice"),
        ("# Tab 1\n\n# Refunds lost\n\nA retry.", "Refunds lost"),
        ("https://wiki.example/x\n\nA retry.", "Paid twice"),
        ("### Status: final\n\n# Mail sent twice\n\nA retry.", "Mail sent twice"),
        ("On Monday.\n\n## The alarm\n\nIt rang.\n\n## The fix\n\nA key.", "Paid twice"),
    ]
    .into_iter()
    .enumerate()
    {
        let file = format!("{number}/2024-03-02-paid-twice.md");
        user.write(&file, text);
        let ran = server.storing_nothing(|| user.run(&["publish", &number.to_string()])).expect(1);
        user.write(&file, amended(&ran.stderr, text));
        let name = user.json(&["publish", &file])["name"].as_str().unwrap().parse().unwrap();
        let record = &server.about(name)["record"];
        assert_eq!([&record["title"], &record["occurred"]], [title, "2024-03-02"]);
    }
    user.write("toml.md", "+++\ntags = []\n+++\n# Summary\n\nA retry.");
    user.run(&["publish", "toml.md"]).expect(1).warns("front matter:\ntitle = \"Toml\"");
}

#[test]
fn a_file_that_is_published_already_replays_whatever_its_title_and_for_any_delegate() {
    let server = Server::start();
    let ada = Agent::declared("ada", &server);
    let user = User::holding(&ada, &server.url);
    user.write("a.md", "# Summary\n\nA retry.");
    let record = user.run(&["name", "a.md", "--canonical"]).expect(0).stdout;
    ada.publish(&server, &record.parse().unwrap());
    server.storing_nothing(|| user.run(&["publish", "a.md"])).expect(0).says("unchanged");
    user.run(&["id", "delegate", "--ttl", "1h", "--out", "job.key"]).expect(0);
    user.run(&["publish", "a.md", "--key", "job.key"]).expect(0);
}

#[test]
fn a_date_that_only_sync_finds_is_pointed_out() {
    let server = Server::start();
    let user = User::named("Ada", &server.url);
    let text = "# Charged twice\n\n**Incident date:** 2 March 2024\n";
    user.write("a.md", text);
    let advice = user.run(&["publish", "a.md", "--dry-run"]).expect(0).stderr;
    user.write("b.md", amended(&advice, text));
    user.run(&["publish", "b.md", "--dry-run"]).expect(0).says("(2024-03-02)").lacks("occurred");
    user.run(&["publish", "a.md"]).expect(0).warns("occurred: \"2024-03-02\"");
    user.run(&["publish", "a.md"]).expect(0).lacks("occurred");
    user.write("c.md", format!("---\ndate: 2024-05-20\n---\n{text}"));
    user.run(&["publish", "c.md", "--dry-run"])
        .expect(0)
        .warns("is dated 2024-05-20")
        .warns("occurred: \"2024-03-02\"");
}
