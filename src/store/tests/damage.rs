//! A torn tail is set aside. Any other damage is reported, and is neither cut nor served.

use super::Rig;
use super::authors::text_of;
use crate::store::StoreError;
use crate::store::journal::files::FileJournal;
use crate::store::journal::files::disk::Disk;
use crate::store::journal::files::faulty_disk::Fault;
use crate::store::journal::{Body, Journal, Line};

impl Rig {
    pub(super) fn segments(&self) -> Vec<String> {
        self.disk.list().unwrap().into_iter().filter(|name| name.ends_with(".jsonl")).collect()
    }

    /// Changes a file behind the store's back.
    pub(super) fn edit(&self, name: &str, edit: impl FnOnce(&mut Vec<u8>)) {
        let file = self.disk.open(name).unwrap();
        let mut bytes = file.read_all().unwrap();
        edit(&mut bytes);
        file.write_at(&bytes, 0).unwrap();
        file.truncate(bytes.len() as u64).and_then(|()| file.sync()).unwrap();
    }

    /// Flips a bit in the text of an entry's record, and names the file.
    fn flip_bit_in(&self, index: usize) -> String {
        let find = |bytes: &[u8]| memchr::memmem::find(bytes, text_of(&self.log[index]).as_bytes());
        let (name, _) = self.disk.files().into_iter().find(|(_, b)| find(b).is_some()).unwrap();
        self.edit(&name, |bytes| find(bytes).into_iter().for_each(|at| bytes[at] ^= 1));
        name
    }

    /// The message of a start that must fail and change nothing.
    fn refusal(&mut self) -> String {
        let before = self.disk.files();
        let message = self.restart().unwrap_err().to_string();
        assert_eq!(self.disk.files(), before);
        message
    }
}

/// Batches of three lessons, of which a segment holds three.
fn rig_with_batches(count: usize) -> Rig {
    let mut rig = Rig::new(0);
    (0..count).for_each(|_| rig.publish_lessons(3).unwrap());
    assert_eq!(rig.segments().len(), count.div_ceil(3));
    rig
}

#[test]
fn a_torn_tail_moves_to_a_side_file() {
    let mut rig = rig_with_batches(1);
    rig.disk.fail_after(0, Fault::Short);
    rig.publish_lessons(3).unwrap_err();
    let segment = rig.segments().remove(0);
    let before = rig.disk.files().remove(&segment).unwrap();
    rig.restart().unwrap();
    assert_eq!(rig.log.len(), 4, "the one whole line of the torn batch is kept");
    let [torn] = &rig.side_files()[..] else { panic!("expected one side file") };
    assert_eq!([&rig.disk.files()[&segment][..], torn].concat(), before);
    rig.publish_lessons(1).unwrap();
    rig.audit();
}

#[test]
fn inspecting_ignores_a_torn_tail_and_changes_nothing() {
    let mut rig = rig_with_batches(1);
    rig.disk.fail_after(0, Fault::Short);
    rig.publish_lessons(1).unwrap_err();
    let (before, log_key) = (rig.disk.files(), rig.store().journal().log_key().clone());
    let journal = FileJournal::new(Box::new(rig.disk.clone()), log_key);
    journal.inspect().unwrap();
    assert_eq!(journal.items(0, 10).unwrap(), rig.log);
    assert_eq!(rig.disk.files(), before);
}

#[test]
fn damage_ahead_of_a_later_batch_names_file_line_and_remedy() {
    // In a closed segment, and in the last one.
    for (index, line) in [(4, 5), (10, 2)] {
        let mut rig = rig_with_batches(5);
        let file = rig.flip_bit_in(index);
        rig.delete_index();
        let message = rig.refusal();
        let place = format!("journal/{file}, line {line} (entry {index}), is damaged");
        assert!(message.starts_with(&place), "{message}");
        assert!(message.contains("put that file back from a backup"), "{message}");
    }
}

#[test]
fn damage_in_the_last_batch_is_not_cut_once_acknowledged() {
    let mut rig = rig_with_batches(2);
    let (segment, backup) = (rig.segments().remove(0), rig.disk.files());
    rig.flip_bit_in(5);
    assert!(rig.refusal().contains("line 6 (entry 5)"));

    rig.edit(&segment, |bytes| bytes.clone_from(&backup[&segment]));
    rig.restart().unwrap();
    rig.audit();
}

#[test]
fn a_damaged_line_is_not_served_and_its_neighbours_are() {
    let rig = rig_with_batches(4);
    rig.flip_bit_in(4);
    assert!(matches!(rig.store().item(4), Err(StoreError::Damaged { .. })));
    assert_eq!(rig.store().journal().items(0, 10).unwrap(), rig.log[..4]);
    assert_eq!(rig.store().item(5).unwrap(), rig.log[5]);
}

#[test]
fn no_change_to_one_byte_of_an_earlier_batch_passes_for_a_torn_tail() {
    let mut rig = Rig::new(0);
    (0..2).for_each(|_| rig.publish_lessons(1).unwrap());
    let (segment, log_key) = (rig.segments().remove(0), rig.store().journal().log_key().clone());
    let whole = rig.disk.files().remove(&segment).unwrap();
    let journal = FileJournal::new(Box::new(rig.disk.clone()), log_key);
    for at in 0..=memchr::memchr(b'\n', &whole).unwrap() {
        for byte in [0, b'\n', whole[at] ^ 1].into_iter().filter(|byte| *byte != whole[at]) {
            rig.edit(&segment, |bytes| *bytes = [&whole[..at], &[byte], &whole[at + 1..]].concat());
            assert!(matches!(journal.recover(0), Err(StoreError::Damaged { .. })), "{at} {byte}");
        }
    }
}

#[test]
fn a_line_that_was_removed_is_damage() {
    let mut rig = rig_with_batches(1);
    rig.edit(&rig.segments()[0], |bytes| {
        let mut lines: Vec<_> = bytes.split_inclusive(|byte| *byte == b'\n').collect();
        lines.remove(1);
        *bytes = lines.concat();
    });
    rig.delete_index();
    assert!(rig.refusal().contains("it holds entry 2 where entry 1 belongs"));
}

#[test]
fn a_line_that_points_at_another_record_is_not_served() {
    let rig = rig_with_batches(1);
    let journal = rig.store().journal();
    let misdirected = Line { body: Body::First(0), ..journal.line(2).unwrap() };
    assert!(matches!(journal.resolve(misdirected), Err(StoreError::Damaged { .. })));
}

#[test]
fn a_missing_file_is_noticed() {
    for (file, expected) in [
        ("header.json", "header.json is damaged: the file is missing"),
        ("00000000000000000000.jsonl", "00000000000000000000.jsonl is damaged"),
        ("00000000000000000009.jsonl", "(entry 9), is damaged: the line is missing"),
        ("00000000000000000018.jsonl", "the index is ahead of the journal"),
    ] {
        let mut rig = rig_with_batches(7);
        rig.disk.remove(file).unwrap();
        let message = rig.refusal();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_journal_from_a_later_release_is_left_alone() {
    let mut rig = rig_with_batches(1);
    rig.edit("header.json", |bytes| {
        *bytes = String::from_utf8_lossy(bytes).replace("journal/1", "journal/2").into_bytes();
    });
    assert!(rig.refusal().ends_with("is cairn-journal/2: use a newer cairn"));
}
