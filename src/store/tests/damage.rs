//! A torn tail is set aside. Any other damage is reported, is neither cut nor served, and costs
//! no other line.

use super::Rig;
use super::authors::text_of;
use crate::store::journal::files::FileJournal;
use crate::store::journal::files::disk::Disk;
use crate::store::journal::files::faulty_disk::Fault;
use crate::store::journal::{Body, Journal, Line};
use crate::store::{StoreError, if_whole};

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
    pub(super) fn flip_bit_in(&self, index: usize) -> String {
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

    /// Batches of three lessons, of which a segment holds three.
    pub(super) fn with_batches(count: usize) -> Self {
        let mut rig = Self::new(0);
        (0..count).for_each(|_| rig.publish_lessons(3).unwrap());
        assert_eq!(rig.segments().len(), count.div_ceil(3));
        rig
    }

    /// Reads every line, and returns those that are damaged. The others must be as they were.
    fn unreadable(&self) -> Vec<u64> {
        for (index, item) in (0..).zip(&self.log) {
            assert!(if_whole(self.store().item(index)).unwrap().is_none_or(|read| read == *item));
        }
        self.store().damaged_lines()
    }
}

#[test]
fn a_torn_tail_moves_to_a_side_file() {
    let mut rig = Rig::with_batches(1);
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
    let mut rig = Rig::with_batches(1);
    rig.disk.fail_after(0, Fault::Short);
    rig.publish_lessons(1).unwrap_err();
    let (before, log_key) = (rig.disk.files(), rig.store().journal().log_key().clone());
    let journal = FileJournal::new(Box::new(rig.disk.clone()), log_key);
    journal.inspect().unwrap();
    assert_eq!(journal.items(0, 10).unwrap(), rig.log);
    assert_eq!(rig.disk.files(), before);
}

#[test]
fn damage_that_nothing_can_vouch_for_names_file_line_and_remedy() {
    // In a closed segment, and in the last one.
    for (index, line) in [(4, 5), (10, 2)] {
        let mut rig = Rig::with_batches(5);
        let file = rig.flip_bit_in(index);
        rig.delete_index();
        let message = rig.refusal();
        let place = format!("journal/{file}, line {line} (entry {index}), is damaged");
        assert!(message.starts_with(&place), "{message}");
        assert!(message.contains("cairn repair"), "{message}");
    }
}

#[test]
fn damage_in_the_last_batch_is_not_cut_once_acknowledged() {
    let mut rig = Rig::with_batches(2);
    let (segment, backup) = (rig.segments().remove(0), rig.disk.files());
    rig.flip_bit_in(5);
    let damaged = rig.disk.files();
    rig.restart().unwrap();
    assert_eq!((rig.unreadable(), rig.disk.files()), (vec![5], damaged));

    rig.edit(&segment, |bytes| bytes.clone_from(&backup[&segment]));
    rig.restart().unwrap();
    rig.audit();
}

#[test]
fn a_damaged_line_is_not_served_and_its_neighbours_are() {
    let rig = Rig::with_batches(4);
    rig.flip_bit_in(4);
    assert_eq!(rig.unreadable(), [4]);
    assert_eq!(rig.store().journal().items(0, 10).unwrap(), rig.log[..4]);
    assert_eq!(rig.store().entry(4).unwrap(), rig.log[4].entry, "its receipt is still given");
}

#[test]
fn a_change_to_one_byte_costs_one_line_and_never_passes_for_a_torn_tail() {
    let mut rig = Rig::new(0);
    (0..3).for_each(|_| rig.publish_lessons(1).unwrap());
    let (segment, log_key) = (rig.segments().remove(0), rig.store().journal().log_key().clone());
    let whole = rig.disk.files().remove(&segment).unwrap();
    let journal = FileJournal::new(Box::new(rig.disk.clone()), log_key);
    for at in 0..=memchr::memchr(b'\n', &whole).unwrap() {
        for byte in [0, b'\n', whole[at] ^ 1].into_iter().filter(|byte| *byte != whole[at]) {
            rig.edit(&segment, |bytes| *bytes = [&whole[..at], &[byte], &whole[at + 1..]].concat());
            journal.recover(0).unwrap();
            assert_eq!(journal.line(0).unwrap_err().damaged_line(), Some(0), "{at} {byte}");
            assert_eq!(journal.items(1, 9).unwrap(), rig.log[1..], "{at} {byte}");
        }
    }
}

#[test]
fn a_line_that_was_removed_is_damage_and_a_line_that_was_added_is_not() {
    // In a closed segment, and in the last batch of the last.
    for (batches, added) in [(4, &b"\n"[..]), (1, b"# a note\n")] {
        let mut rig = Rig::with_batches(batches);
        rig.edit(&rig.segments()[0], |bytes| {
            let mut lines: Vec<_> = bytes.split_inclusive(|byte| *byte == b'\n').collect();
            lines.remove(1);
            lines.insert(0, added);
            *bytes = lines.concat();
        });
        rig.restart().unwrap();
        assert_eq!(rig.unreadable(), [1]);
        rig.delete_index();
        assert!(rig.refusal().contains("(entry 1), is damaged: the line is missing"));
    }
}

#[test]
fn a_line_of_another_history_is_not_served() {
    let (rig, mut other) = (Rig::with_batches(4), Rig::new(1));
    other.publish_lessons(9).unwrap();
    let (name, theirs) = other.disk.files().pop_first().unwrap();
    rig.edit(&name, |bytes| *bytes = theirs);
    assert_eq!(rig.unreadable(), Vec::from_iter(0..9));
}

#[test]
fn a_damaged_line_is_erased_like_any_other() {
    let mut rig = Rig::with_batches(4);
    let mut damage = |index: usize, part: &str| {
        let name = rig.log[index].entry.name;
        rig.edit(&rig.segments()[0], |bytes| {
            let line =
                memchr::memmem::find(bytes, format!(r#"{{"index":{index},"#).as_bytes()).unwrap();
            let at = line + memchr::memmem::find(&bytes[line..], part.as_bytes()).unwrap();
            bytes[at] = b'\n';
        });
        rig.take_down(name).unwrap();
        assert!(!rig.disk.holds(text_of(&rig.log[index])));
        rig.restart().unwrap();
        rig.store().item(index as u64).map(|item| item.content.takedown()).ok()
    };
    assert_eq!(damage(2, "Charged"), Some(Some(12)), "the entry is all that an erased line needs");
    assert_eq!(damage(5, "signer"), None);
    assert_eq!(rig.repair().unwrap(), [5]);
    rig.restart().unwrap();
    rig.audit();
}

#[test]
fn a_line_that_points_at_another_record_is_not_served() {
    let rig = Rig::with_batches(1);
    let journal = rig.store().journal();
    let misdirected = Line { body: Body::First(0), ..journal.line(2).unwrap() };
    assert!(matches!(journal.resolve(misdirected), Err(StoreError::DamagedLine { .. })));
}

#[test]
fn a_missing_file_is_noticed() {
    for (file, expected) in [
        ("header.json", "header.json is damaged: the file is missing"),
        ("00000000000000000000.jsonl", "00000000000000000000.jsonl is damaged"),
        ("00000000000000000018.jsonl", "the index is ahead of the journal"),
    ] {
        let mut rig = Rig::with_batches(7);
        rig.disk.remove(file).unwrap();
        let message = rig.refusal();
        assert!(message.contains(expected), "{message}");
    }
    let mut rig = Rig::with_batches(7);
    rig.disk.remove("00000000000000000009.jsonl").unwrap();
    rig.restart().unwrap();
    assert_eq!(rig.unreadable(), Vec::from_iter(9..18));
}

#[test]
fn a_journal_from_a_later_release_is_left_alone() {
    let mut rig = Rig::with_batches(1);
    rig.edit("header.json", |bytes| {
        *bytes = String::from_utf8_lossy(bytes).replace("journal/1", "journal/2").into_bytes();
    });
    assert!(rig.refusal().ends_with("is cairn-journal/2: use a newer cairn"));
}
