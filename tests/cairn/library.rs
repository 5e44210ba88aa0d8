//! The starter library's files. Its links are hashes, so editing one file breaks every link to it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use cairn::record::{Kind, Record, read_file};

use crate::support::Cli;

pub struct Lesson {
    pub file: String,
    pub record: Record,
    text: String,
}

fn read_lesson(path: &Path) -> Lesson {
    let file = path.file_name().unwrap().to_string_lossy().into_owned();
    let text = fs::read_to_string(path).unwrap();
    let read = read_file(text.as_bytes(), None).unwrap_or_else(|e| panic!("{file}: {e}"));
    assert!(read.notices.is_empty(), "{file}: {}", read.notices.join("; "));
    let record = read.draft.normalise().unwrap_or_else(|e| panic!("{file}: {e}"));
    Lesson { file, record, text }
}

/// Every lesson, by its name.
pub fn read_library() -> BTreeMap<String, Lesson> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/library");
    let lessons = fs::read_dir(folder).unwrap().map(|entry| read_lesson(&entry.unwrap().path()));
    lessons.map(|lesson| (lesson.record.name().to_string(), lesson)).collect()
}

/// What the demos of releases 0.1 and 0.2 published.
pub fn released_lessons() -> [Vec<Record>; 2] {
    let releases = [
        include_str!("../fixtures/library-0.1/lessons.jsonl"),
        include_str!("../fixtures/library-0.2/lessons.jsonl"),
    ];
    releases.map(|it| it.lines().map(|line| Record::parse(line.as_bytes()).unwrap()).collect())
}

#[test]
fn every_link_leads_to_the_current_version_of_the_file_beside_it() {
    let library = read_library();
    let mut faults = Vec::new();
    for Lesson { file, record, text } in library.values() {
        for link in ["fixes", "caused_by", "related"].iter().flat_map(|it| record.list(it)) {
            let target = library.get(link);
            if !target.is_some_and(|target| text.contains(&format!("{link} # {}", target.file))) {
                faults.push(format!("{file}: {link} is not the file that its comment names"));
            }
        }
    }
    let remedy = "Run: python3 examples/relink.py examples/library";
    assert!(faults.is_empty(), "{}\n\n{remedy}", faults.join("\n"));
}

#[test]
fn every_released_lesson_is_unchanged_or_has_one_successor() {
    let library = read_library();
    let superseded: Vec<&String> =
        library.values().flat_map(|lesson| lesson.record.list("supersedes")).collect();
    let [first, _] = released_lessons();
    let first = first.into_iter().map(|it| format!("{} {}", it.name(), it.title()));
    let later = [
        include_str!("../fixtures/library-0.2/names.txt"),
        include_str!("../fixtures/library-0.3/names.txt"),
    ];
    let mut names = Vec::new();
    for lesson in first.chain(later.into_iter().flat_map(str::lines).map(str::to_owned)) {
        let name = lesson[..64].to_owned();
        let successors = superseded.iter().filter(|it| ***it == name).count();
        let versions = successors + usize::from(library.contains_key(&name));
        assert_eq!(versions, 1, "one file must be or supersede {lesson}");
        names.push(name);
    }
    for name in superseded {
        assert!(names.contains(name), "{name} is superseded, and was never released");
    }
}

#[test]
fn a_recommended_design_passes_its_review_and_a_wrong_one_does_not() {
    let cli = Cli::new();
    for Lesson { file, text, .. } in read_library().values() {
        if file.starts_with("runnable-") {
            cli.write(file, text);
            let review = cli.run(&["review", "--json", file]).json();
            let is_recommended = !file.starts_with("runnable-wrong-");
            assert_eq!(review["outcome"] == "pass", is_recommended, "{file}: {review:#}");
        }
    }
}

#[test]
fn every_lesson_is_in_the_manual_and_every_postmortem_has_sources() {
    let manual = include_str!("../../docs/library.md");
    for Lesson { file, record, .. } in read_library().values() {
        assert!(manual.contains(&format!("library/{file})")), "docs/library.md lacks {file}");
        if record.kind() == Some(Kind::Postmortem) {
            assert!(!record.list("sources").is_empty(), "{file} has no source");
        }
    }
}
