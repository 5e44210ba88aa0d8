//! The starter library. Its links are hashes, so editing one file breaks every link to it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use cairn::record::{Kind, Record, read_file};

const LINKS: [&str; 4] = ["supersedes", "fixes", "caused_by", "related"];

struct Lesson {
    file: String,
    record: Record,
}

fn read_lesson(path: &Path) -> Lesson {
    let file = path.file_name().unwrap().to_string_lossy().into_owned();
    let read = read_file(&fs::read(path).unwrap(), None).unwrap_or_else(|e| panic!("{file}: {e}"));
    assert!(read.notices.is_empty(), "{file}: {}", read.notices.join("; "));
    let record = read.draft.normalise().unwrap_or_else(|e| panic!("{file}: {e}"));
    Lesson { file, record }
}

/// Every lesson, by its name.
fn read_library() -> BTreeMap<String, Lesson> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/library");
    let lessons = fs::read_dir(folder).unwrap().map(|entry| read_lesson(&entry.unwrap().path()));
    lessons.map(|lesson| (lesson.record.name().to_string(), lesson)).collect()
}

#[test]
fn every_file_reads_every_link_resolves_and_every_postmortem_has_a_fix() {
    let library = read_library();
    let of_kind = |kind| library.iter().filter(move |(_, it)| it.record.kind() == Some(kind));
    assert!(of_kind(Kind::Postmortem).next().is_some(), "the library has no postmortem");

    let mut faults = Vec::new();
    for Lesson { file, record } in library.values() {
        for field in LINKS {
            for link in record.list(field).iter().filter(|link| !library.contains_key(*link)) {
                faults.push(format!("{file}: {field} {link} names no file of the library"));
            }
        }
    }
    for (name, Lesson { file, .. }) in of_kind(Kind::Postmortem) {
        if !of_kind(Kind::DedupSchema).any(|(_, it)| it.record.list("fixes").contains(name)) {
            faults.push(format!("{file}: no schema lists {name} under fixes"));
        }
    }
    assert!(
        faults.is_empty(),
        "{}\n\nAn edit changes a file's name: `cairn name FILE` prints the new one. \
         Mending a link is an edit too, so mend the links to that file next.",
        faults.join("\n")
    );
}
