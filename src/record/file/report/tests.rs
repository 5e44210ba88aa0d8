use super::read_report;
use crate::record::{Record, read_file};

fn read(path: &str, text: &str) -> Record {
    read_report(text.as_bytes(), None, path).unwrap().draft.normalise().unwrap()
}

#[test]
fn the_title_is_the_top_heading_or_else_the_files_name() {
    for (path, text, title) in [
        ("a.md", "### Status: final\n\n# Paid twice\n\nA retry.", "Paid twice"),
        ("a.md", "# **Paid twice** {#paid-twice}\n\nA retry.", "Paid twice"),
        ("a.md", "Paid twice\n===\n\nA retry.", "Paid twice"),
        (
            "a.md",
            "# <a name=x></a>A List<Order> for {tenant}\n\nA retry.",
            "A List<Order> for {tenant}",
        ),
        ("a.md", "```sh\n# a comment\n```\n\n> # Quoted\n\n# Paid twice", "Paid twice"),
        ("a.md", "## Paid twice\n\n### Summary\n\nA retry.", "Paid twice"),
        ("a.md", "# Postmortem 42\n\nA retry.", "Postmortem 42"),
        ("a.md", "---\ntitle: Stated\n---\n# Paid twice\n\nA retry.", "Stated"),
        ("a.mdx", "import {A} from './a';\n\n{/* note */}\n\n# Paid twice\n\nx", "Paid twice"),
        ("2024-03-02-paid-twice.md", "On Monday.\n\n## Summary\n\nA retry.", "Paid twice"),
        ("paid_twice.md", "# 1. Summary\n\nA retry.\n\n# The fix\n\nA key.", "Paid twice"),
        ("paid-twice.md", "## Summary\n\nA retry.\n\n# Appendix A\n\nLogs.", "Paid twice"),
        ("paid-twice.md", "## The alarm\n\nIt rang.\n\n## The fix\n\nA key.", "Paid twice"),
        ("paid-twice/README.md", "# Incident report\n\nA retry.", "Paid twice"),
        ("paid-twice/summary.md", "A retry.", "Paid twice"),
        ("Re-sent mail 0123456789abcdef0123456789abcdef.md", "A retry.", "Re-sent mail"),
        ("a.md", "# Tab 1\n\n# Paid twice\n\nA retry.", "Paid twice"),
        ("paid-twice.md", "# https://wiki.example/x\n\nA retry.", "Paid twice"),
        ("2024-03-02.md", "A retry.", "2024-03-02"),
    ] {
        assert_eq!(read(path, text).title(), title, "{path}: {text}");
    }
}

#[test]
fn the_body_loses_only_what_the_page_would_show_twice() {
    for (path, text, body) in [
        ("a.md", "Final\n\n# Paid twice\n\nA retry.", "Final\n\n\nA retry."),
        ("a.md", "---\ntitle: Paid twice\n---\n# Paid twice\n\nA retry.", "A retry."),
        ("a.md", "---\ntitle: Stated\n---\n# Other\n\nA retry.", "# Other\n\nA retry."),
        ("a.md", "# Paid twice\n", "# Paid twice"),
        ("a.md", "# [Bug 7](b.md)\n\nA retry.", "# [Bug 7](b.md)\n\nA retry."),
        ("a.mdx", "import {\n A } from './a'\nimport './b.css';\n\nA retry.", "A retry."),
    ] {
        assert_eq!(read(path, text).get("body"), Some(body), "{text}");
    }
}

#[test]
fn the_date_is_the_incidents_before_the_posts() {
    let posted = "---\ndate: 2024-05-20\n---\n";
    for (path, text) in [
        ("2024-05-20-a.md", "# T\n\n**Incident Date:** 2024-03-02"),
        (
            "a.md",
            "# T\n\nCreated: March 4, 2024 9:12 AM\nIncident date: March 2, 2024\nSeverity: 2",
        ),
        ("a.md", "# T\n\n| | |\n|---|---|\n| **Start time (UTC)** | 2024-03-02T10:00Z |"),
        ("a.md", "# T\n\n- Date of the outage: Saturday 2nd of March, 2024"),
        ("a.md", "# T\n\n### Date\n\n2024/03/02"),
        ("a.md", "# Outage, March 2-3, 2024\n\nx"),
        ("2024-03-02-a.md", "# The March 2024 outage\n\nx"),
        ("2024/03/02/a.md", "# T\n\nLast modified: 2024-06-01"),
        ("20240302_a.md", "# T\n\nx"),
    ] {
        let record = read(path, &format!("{posted}{text}"));
        assert_eq!(record.get("occurred"), Some("2024-03-02"), "{path}: {text}");
    }
    for (text, date) in [
        ("---\ndate: 2024-05-20 10:00\n---\n# T\n\nx", Some("2024-05-20")),
        ("---\noccurred: 2023\n---\n# 2024-03-02\n\nx", Some("2023")),
        ("---\noccurred: 13.03.2025\n---\nx", Some("2025-03-13")),
        ("---\ndate: last-modified\n---\nx", None),
        ("# T\n\n## Summary\n\nOn Tuesday 22nd June 2021, it broke.", Some("2021-06-22")),
        (
            "# T\n\n## Timeline\n\n| Time | What |\n|-|-|\n| 2021-06-22 08:21 | x |",
            Some("2021-06-22"),
        ),
        ("# CVE-2021-44228 in 10.2.2021.7\n\n```\nDate: 2020-01-01\n```", None),
    ] {
        assert_eq!(read("PM2021-005.md", text).get("occurred"), date, "{text}");
    }
}

#[test]
fn a_date_that_reads_two_ways_is_never_guessed() {
    let file = read_report(b"# T\n\nIncident date: 03/04/2025", None, "a.md").unwrap();
    assert!(file.notices[0].contains("03/04/2025 may be day or month first"), "{:?}", file.notices);
    assert_eq!(file.draft.normalise().unwrap().get("occurred"), None);
    let stated = read_report(b"---\noccurred: 03/04/2025\n---\nx", None, "a.md").unwrap();
    assert!(stated.draft.normalise().unwrap_err().to_string().contains("ambiguous"));
}

#[test]
fn where_dates_disagree_none_is_taken() {
    for (path, text, read) in [
        ("2024-05-01-a.md", "# API 2020-08-27 broke\n\nx", Err("2020-08-27 and 2024-05-01")),
        ("2024-05-20-a.md", "# T\n\n### Date\n\n2024/03/02", Err("2024-03-02 and 2024-05-20")),
        ("a.md", "Summary: made 2023-01-05, ended 2024-01-05", Err("2023-01-05 and 2024-01-05")),
        ("a.md", "## Timeline\n\n- 2021-09-01 a\n- 2021-09-06 b", Err("2021-09-01 and 2021-09-06")),
        (
            "2019-10-24-a.md",
            "At 2019-10-21 01:38 UTC it went down.",
            Err("2019-10-24 and 2019-10-21"),
        ),
        (
            "a.md",
            "---\ndate: 2023-09-01\n---\n## Summary\n\nOn August 16, a user…",
            Err("and 2023-08-16"),
        ),
        (
            "2024-01-03-a.md",
            "Last modified: 2024-01-03\n\nIt fell on the 30th of Dec.",
            Err("and 2023-12-30"),
        ),
        (
            "a.md",
            "Date: 2024-05-20\n\n## Timeline\n\n- 2024-05-02 a",
            Err("2024-05-20 and 2024-05-02"),
        ),
        (
            "a.md",
            "---\nstart_time: 2024-05-02\n---\nIncident date: 2024-04-02",
            Err("and 2024-04-02"),
        ),
        ("2018-05-25-a.md", "---\ndate: 2018-04-25\n---\nx", Err("2018-05-25 and 2018-04-25")),
        ("a.md", "## Timeline\n\n- 1 May 2021, noon\n- 2021-05-02 dawn", Ok("2021-05-01")),
        ("2024-05-01-a.md", "Incident date: 2024-04-28\n\nSince April 3, 2024.", Ok("2024-04-28")),
        (
            "2024-05-01-a.md",
            "# The May 2024 outage\n\nOn May 1 it fell, until May 3.",
            Ok("2024-05-01"),
        ),
        ("2024-12-30-a.md", "It was mended on January 2.", Ok("2024-12-30")),
    ] {
        let file = read_report(text.as_bytes(), None, path).unwrap();
        let (record, notices) = (file.draft.normalise().unwrap(), file.notices.join("\n"));
        assert_eq!(record.get("occurred"), read.ok(), "{text}");
        assert!(read.err().map_or(notices.is_empty(), |both| notices.contains(both)), "{notices}");
    }
}

#[test]
fn a_labelled_summary_is_taken() {
    for (text, summary) in [
        ("**Summary:** A retry\nran at 10:02.\n**Impact:** None.", Some("A retry ran at 10:02.")),
        ("## Summary\n\nA [retry](https://example.com).\n\nMore.", Some("A retry.")),
        ("**TL;DR**\n\nA retry.", Some("A retry.")),
        ("| Summary | A retry. |\n|---|---|\n| Owner | Ada |", Some("A retry.")),
        ("---\ndescription: Stated.\n---\nSummary: A retry.", Some("Stated.")),
        ("## Summary\n\n## Impact\n\nNone.", None),
        ("## Summary\n\n| a | b |\n|---|---|", None),
        ("In summary: a retry.", None),
    ] {
        assert_eq!(read("a.md", text).get("summary"), summary, "{text}");
    }
}

#[test]
fn another_tools_key_that_does_not_fit_costs_only_itself() {
    let text =
        b"---\nurl: https://example.com/a), [b](https://example.com/b\nkeywords: [x]\n---\ny";
    let file = read_report(text, None, "a.md").unwrap();
    assert!(file.notices[0].starts_with("left out url: "), "{:?}", file.notices);
    let record = file.draft.normalise().unwrap();
    assert_eq!((record.list("sources").len(), record.list("tags").len()), (0, 1));
}

#[test]
fn a_file_that_already_used_the_words_of_syncs_fields_keeps_its_name() {
    let text = "---\ntitle: T\nsynced_from: wiki/a.md\nLink-Base: elsewhere\n---\nB\n";
    let record = read_file(text.as_bytes(), None).unwrap().draft.normalise().unwrap();
    assert_eq!(
        record.as_str(),
        r#"{"body":"B","format":"cairn/1","kind":"postmortem","title":"T"}"#
    );
}
