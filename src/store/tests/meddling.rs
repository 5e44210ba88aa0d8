//! Files that an operator replaces, deletes or puts back from a backup, and repairs from a mirror.

use super::Rig;
use super::authors::text_of;
use crate::identity::Identity;
use crate::log::{Checkpoint, LogKey};
use crate::store::StoreError;
use crate::store::journal::files::FileJournal;
use crate::store::journal::files::faulty_disk::Fault;
use crate::store::repair::{self, Donor, RepairError};
use crate::wire::{Content, FeedItem};

/// It has every record as it was submitted, even one that was taken down since.
pub struct Mirror(pub Vec<FeedItem>);

impl Donor for Mirror {
    type Error = RepairError;

    fn checkpoint(&self) -> Option<&Checkpoint> {
        None
    }

    fn item(&mut self, index: u64) -> Result<Option<FeedItem>, RepairError> {
        Ok(self.0.get(index as usize).cloned())
    }
}

impl Rig {
    pub(super) fn repair(&mut self) -> Result<Vec<u64>, RepairError> {
        self.repair_from(Mirror(self.log.clone()))
    }

    fn repair_from(&mut self, mut mirror: Mirror) -> Result<Vec<u64>, RepairError> {
        self.stop();
        let log_key =
            LogKey::new("cairn.example".into(), Identity::from_seed([0; 32]).key()).unwrap();
        FileJournal::scaffold(&self.disk, &log_key, None)?;
        let journal = FileJournal::new(Box::new(self.disk.clone()), log_key);
        repair::repair(&journal, &Vec::from_iter(repair::remembered(&self.index())?), &mut mirror)
    }
}

#[test]
fn a_file_that_is_replaced_during_an_append_takes_no_acknowledged_entry_with_it() {
    let mut rig = Rig::with_batches(1);
    let (name, copy) = rig.disk.files().pop_first().unwrap();
    rig.disk.after_next_sync(move |disk| disk.swap(&name, Some(&copy)));
    assert!(matches!(rig.publish_lessons(1), Err(StoreError::FileDisplaced(_))));
    rig.recover().unwrap();
    rig.publish_lessons(1).unwrap();
    rig.restart().unwrap();
    rig.audit();
}

#[test]
fn every_file_that_is_deleted_is_put_back() {
    let mut rig = Rig::with_batches(7);
    let before = rig.disk.files();
    before.keys().for_each(|name| rig.disk.swap(name, None));
    assert!(matches!(rig.store().check_up(), Err(StoreError::FileDisplaced(_))));
    assert!(matches!(rig.publish_lessons(1), Err(StoreError::NeedsRecovery)));
    rig.recover().unwrap();
    rig.store().check_up().unwrap();
    assert_eq!(rig.disk.files(), before);
}

#[test]
fn a_file_of_another_history_is_set_aside() {
    let (mut rig, mut other) = (Rig::with_batches(1), Rig::new(1));
    other.publish_lessons(5).unwrap();
    let (name, theirs) = other.disk.files().pop_first().unwrap();
    rig.disk.swap(&name, Some(&theirs));
    rig.recover().unwrap();
    rig.audit();
    assert_eq!(rig.side_files(), [theirs]);
}

#[test]
fn a_backup_that_is_moved_in_mends_a_damaged_line() {
    let mut rig = Rig::with_batches(4);
    let (name, backup) = rig.disk.files().pop_first().unwrap();
    rig.flip_bit_in(4);
    rig.store().item(4).unwrap_err();
    rig.disk.swap(&name, Some(&backup));
    rig.recover().unwrap();
    rig.audit();
}

#[test]
fn text_that_a_backup_brings_back_is_never_read_and_is_erased_again() {
    let mut rig = Rig::with_batches(4);
    let (name, backup) = rig.disk.files().pop_first().unwrap();
    rig.take_down(rig.log[1].entry.name).unwrap();

    rig.edit(&name, |bytes| bytes.clone_from(&backup));
    assert_eq!(rig.store().item(1).unwrap().content, Content::Erased { takedown: 12 });
    assert!(rig.disk.holds(text_of(&rig.log[1])));
    // The file has another size, so that takes a recovery.
    rig.store().erase_what_came_back().or_else(|_| rig.recover()).unwrap();
    rig.audit();

    rig.stop();
    rig.disk.swap(&name, Some(&backup));
    rig.restart().unwrap();
    assert!(!rig.disk.holds(text_of(&rig.log[1])));
    rig.audit();
}

#[test]
fn a_batch_of_takedowns_rewrites_a_segment_once() {
    let mut rig = Rig::with_batches(4);
    let takedown = |(index, place): (usize, usize)| {
        let order = rig.authors.takedown(rig.log[place].entry.name);
        rig.authors.sign(order, index)
    };
    let takedowns = (12..).zip(0..9).map(takedown).collect();
    // The batch is written and synced, and one file is replaced, which takes five changes.
    rig.disk.fail_after(2 + 5, Fault::Lost);
    rig.commit(takedowns).unwrap();
    rig.disk.cancel_fault();
    rig.audit();
}

#[test]
fn a_repair_mends_damaged_lines_lost_files_and_a_lost_end() {
    let mut rig = Rig::with_batches(10);
    rig.take_down(rig.log[2].entry.name).unwrap();
    rig.publish_lessons(2).unwrap();
    rig.flip_bit_in(10);
    let segments = rig.segments();
    [0, 2, 3].iter().for_each(|lost| rig.disk.swap(&segments[*lost], None));
    assert_eq!(rig.repair().unwrap(), Vec::from_iter((0..9).chain([10]).chain(18..33)));
    assert!(!rig.disk.holds(text_of(&rig.log[2])), "it was taken down after the mirror saw it");
    rig.restart().unwrap();
    rig.audit();
    assert!(rig.repair().unwrap().is_empty());
}

#[test]
fn a_repair_writes_no_line_that_the_log_does_not_vouch_for() {
    let (mut rig, mut other) = (Rig::with_batches(4), Rig::new(1));
    other.publish_lessons(12).unwrap();
    rig.flip_bit_in(4);
    let (before, mut withholding) = (rig.disk.files(), rig.log.clone());
    withholding[4].content = Content::Erased { takedown: 7 };

    assert!(matches!(rig.repair_from(Mirror(other.log)), Err(RepairError::Disagrees(12))));
    assert!(matches!(rig.repair_from(Mirror(rig.log[..4].to_vec())), Err(RepairError::Lacking(4))));
    assert!(matches!(rig.repair_from(Mirror(withholding)), Err(RepairError::Withheld(4))));
    rig.delete_index();
    assert!(matches!(rig.repair(), Err(RepairError::Unwitnessed(4))));
    assert_eq!(rig.disk.files(), before);
}
