//! What must hold of any bytes found in a journal's last segment.

use std::sync::LazyLock;

use crate::identity::Identity;
use crate::log::{Entry, LogKey, Time};
use crate::record::{Draft, Kind, Name};
use crate::store::journal::files::disk::Disk;
use crate::store::journal::files::faulty_disk::FaultyDisk;
use crate::store::journal::files::{FileJournal, line};
use crate::store::journal::{Body, Erasure, Journal, Line};
use crate::store::{StoreError, if_whole};

const SEGMENT: &str = "00000000000000000000.jsonl";

/// The log's key, and a line to append.
static FIXED: LazyLock<(LogKey, Line)> = LazyLock::new(|| {
    let identity = Identity::from_seed([0; 32]);
    let record = Draft::new(Kind::Profile).with("name", "fuzz").normalise().unwrap();
    let entry = Entry {
        index: 0,
        kind: record.kind_word().into(),
        name: record.name(),
        signature: identity.sign(record.as_bytes()),
        signer: identity.key(),
        time: Time::default(),
    };
    let line = Line { entry, body: Body::Record(record.into()), key_digest: None };
    (LogKey::new("cairn.example".into(), identity.key()).unwrap(), line)
});

pub fn check(input: &[u8]) {
    let (bytes, disk) = (segment_from(input), FaultyDisk::default());
    disk.replace(SEGMENT, &bytes).unwrap();
    FileJournal::create(&disk, &FIXED.0).unwrap();
    let before = disk.files();
    let journal = FileJournal::new(Box::new(disk.clone()), FIXED.0.clone());
    let inspected = journal.inspect().and_then(|()| journal.size()).ok();
    if let Err(error) = journal.recover(0) {
        assert!(matches!(error, StoreError::Damaged { .. }) && inspected.is_none());
        return assert_eq!(disk.files(), before, "damage is left alone");
    }
    let (size, files) = (journal.size().unwrap(), disk.files());
    assert_eq!(inspected, Some(size));
    // The segment's name sorts before a side file's.
    let lines = files.iter().filter(|(name, _)| *name != "header.json").flat_map(|(_, it)| it);
    assert_eq!(lines.copied().collect::<Vec<_>>(), bytes, "nothing is deleted");
    journal.recover(size).unwrap();
    assert_eq!(disk.files(), files, "recovering again changes nothing");

    (0..size.min(1_000)).for_each(|index| check_line(&journal, index));
    let mut next = FIXED.1.clone();
    next.entry.index = size;
    journal.append(None, std::slice::from_ref(&next)).unwrap();
    let was_whole = journal.line(0).is_ok();
    let (name, leaf) = (FIXED.1.entry.name, FIXED.1.entry.leaf());
    journal.erase(&[Erasure { name, first: 0, leaf, takedown: size }]).unwrap();
    journal.recover(size + 1).unwrap();
    match journal.line(0) {
        Ok(line) => assert!(matches!(line.body, Body::Erased(_))),
        Err(error) => assert!(!was_whole && error.damaged_line() == Some(0)),
    }
    assert_eq!(journal.line(size).unwrap().entry, next.entry);
}

fn check_line(journal: &FileJournal, index: u64) {
    let Some(read) = if_whole(journal.line(index)).unwrap() else { return };
    assert_eq!(read.entry.index, index);
    let mut written = Vec::new();
    line::encode(&read, 0, &mut written);
    assert_eq!(line::decode(&written).unwrap().line, read);
    if let Ok(item) = journal.resolve(read)
        && let Some(record) = item.content.record()
    {
        assert_eq!(Name::of(record.as_bytes()), item.entry.name, "no other record is served");
    }
}

/// A fuzzer cannot guess checksums. So a line that starts with `+` stands for a good line, and one
/// that starts with `=` for a good line that is partly overwritten and then given its checksum.
fn segment_from(input: &[u8]) -> Vec<u8> {
    let mut segment = Vec::new();
    for (index, text) in (0_u64..).zip(input.split_inclusive(|byte| *byte == b'\n')) {
        let &[mark @ (b'+' | b'='), shape, place, ref patch @ .., b'\n'] = text else {
            segment.extend(text);
            continue;
        };
        let (mut good, start) = (FIXED.1.clone(), segment.len());
        good.entry.index = index;
        match shape % 3 {
            0 => {}
            1 => good.body = Body::First(u64::from(place % 4)),
            _ => good.body = Body::Erased(u64::from(place)),
        }
        line::encode(&good, index.saturating_sub(u64::from(shape / 3 % 3)), &mut segment);
        if mark == b'=' {
            patch_and_seal(&mut segment[start..], usize::from(place) * 2, patch);
        }
    }
    segment
}

fn patch_and_seal(line: &mut [u8], offset: usize, patch: &[u8]) {
    let length = line.len() - 1;
    let (head, checked) = line[..length].split_at_mut(r#"{"crc":"00000000","#.len());
    checked.iter_mut().skip(offset).zip(patch).for_each(|(byte, new)| *byte = *new);
    head.copy_from_slice(format!(r#"{{"crc":"{:08x}","#, crc32fast::hash(checked)).as_bytes());
}
