//! An acknowledged entry is never lost, and any other is whole or absent.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::Rig;
use super::authors::text_of;
use crate::record::Kind;
use crate::store::StoreError;
use crate::store::journal::files::faulty_disk::Fault;

const ROUNDS: usize = 10;

#[derive(Debug, Default)]
struct Figures {
    entries: usize,
    takedowns: usize,
    failed_commits: usize,
    failed_recoveries: usize,
    power_cuts: usize,
    side_files: usize,
    files_swapped: usize,
    lines_repaired: usize,
}

#[test]
fn seeded_faults_and_power_cuts_lose_nothing_acknowledged() {
    let seeds = super::seeds(12);
    let mut figures = Figures::default();
    for seed in 0..seeds {
        println!("seed {seed}");
        let (mut rig, mut rng) = (Rig::new(seed), Rng::with_seed(!seed));
        let mut backup = rig.disk.files();
        for _ in 0..ROUNDS {
            match rng.u8(..10) {
                0 | 1 => backup = rig.disk.files(),
                2..=4 => meddle(&mut rig, &backup, &mut rng, &mut figures),
                _ => {}
            }
            publish_into_a_fault(&mut rig, &mut rng, &mut figures);
            recover_through_faults(&mut rig, &mut rng, &mut figures);
            rig.audit();
        }
        rig.publish(3).unwrap();
        rig.audit();
        figures.entries += rig.log.len();
        figures.takedowns +=
            rig.log.iter().filter(|item| item.entry.known_kind() == Some(Kind::Takedown)).count();
        figures.side_files += rig.side_files().len();
    }
    println!("{seeds} seeds: {figures:?}");
}

/// Replaces a file with a copy of it or with its backup, or deletes it, while the store is open.
fn meddle(rig: &mut Rig, backup: &BTreeMap<String, Vec<u8>>, rng: &mut Rng, figures: &mut Figures) {
    let Some(name) = rng.choice(rig.segments()) else { return };
    let same = rig.disk.files().remove(&name);
    let other = rng.choice([same.as_ref(), backup.get(&name), None]).unwrap();
    rig.disk.swap(&name, other.map(Vec::as_slice));
    figures.files_swapped += 1;
    // Whether or not this is refused, what is acknowledged must last.
    let _ = rig.publish(rng.usize(1..=3));
    if rng.bool() {
        rig.store().check_up().unwrap_err();
        rig.recover().unwrap();
        rig.disk.cut_power(rng);
    } else if other != same.as_ref() {
        // The only copy of some lines may have gone with the process, so a mirror has to help.
        figures.lines_repaired += rig.repair().unwrap().len();
    }
    rig.restart().unwrap();
    rig.audit();
}

fn plan_fault(rig: &Rig, rng: &mut Rng) {
    rig.disk.fail_after(rng.usize(..10), rng.choice(Fault::ALL).unwrap());
}

fn publish_into_a_fault(rig: &mut Rig, rng: &mut Rng, figures: &mut Figures) {
    plan_fault(rig, rng);
    if (0..rng.usize(..5)).any(|_| rig.publish(rng.usize(1..=5)).is_err()) {
        figures.failed_commits += 1;
        assert!(matches!(rig.store().check_writable(), Err(StoreError::NeedsRecovery)));
        for (index, item) in (0..).zip(&rig.log) {
            assert_eq!(rig.store().item(index).unwrap().entry, item.entry, "reads go on");
        }
    }
}

/// Recovers in place, after a kill, or after a power cut, until that meets no fault.
fn recover_through_faults(rig: &mut Rig, rng: &mut Rng, figures: &mut Figures) {
    loop {
        rig.disk.cancel_fault();
        if rng.bool() {
            plan_fault(rig, rng);
        }
        let recovered = match rng.u8(..5) {
            0 | 1 if rig.store.is_some() => rig.recover(),
            0..=2 => {
                rig.save_index();
                rig.restart()
            }
            _ => {
                figures.power_cuts += 1;
                rig.disk.cut_power(rng);
                match rng.u8(..3) {
                    0 => rig.delete_index(),
                    1 => rig.revert_index(),
                    _ => {}
                }
                rig.restart()
            }
        };
        match recovered {
            Ok(()) => return rig.disk.cancel_fault(),
            Err(StoreError::Io { .. }) => figures.failed_recoveries += 1,
            Err(error) => panic!("a crash was taken for damage: {error}"),
        }
    }
}

/// Fails each of the disk changes that `step` makes, in each way, and says how many there are.
/// Each is followed once by recovery in place and once by a power cut.
fn fail_every_change(
    prepare: impl Fn() -> Rig,
    step: impl Fn(&mut Rig) -> Result<(), StoreError>,
    check: impl Fn(&Rig),
) -> usize {
    let mut rng = Rng::with_seed(0);
    for change in 0.. {
        for (fault, in_place) in itertools::iproduct!(Fault::ALL, [true, false]) {
            println!("change {change}, {fault:?}, recovered in place: {in_place}");
            let mut rig = prepare();
            rig.disk.fail_after(change, fault);
            if step(&mut rig).is_ok() {
                return change;
            }
            if in_place {
                rig.recover().unwrap();
                rig.audit();
                rig.publish_lessons(1).unwrap();
            }
            rig.disk.cut_power(&mut rng);
            rig.restart().unwrap();
            rig.publish_lessons(1).unwrap();
            rig.audit();
            check(&rig);
        }
    }
    unreachable!()
}

#[test]
fn every_change_of_an_append_may_fail() {
    let three_batches = |rig: &mut Rig| (0..3).try_for_each(|_| rig.publish_lessons(6));
    let changes = fail_every_change(|| Rig::new(1), three_batches, |_| ());
    // Two segments are created and their names synced; three batches are written and synced.
    assert_eq!(changes, 10);
}

/// Entry 0, and an earlier attempt at it in a side file.
fn rig_with_a_record_in_a_side_file() -> Rig {
    let mut rig = Rig::new(2);
    let record = rig.authors.postmortem();
    let item = rig.authors.sign(record, 0);
    rig.disk.fail_after(3, Fault::Lost);
    rig.commit(vec![item.clone()]).unwrap_err();
    let segment = rig.segments().remove(0);
    rig.edit(&segment, |bytes| _ = bytes.pop());
    rig.recover().unwrap();
    assert!(String::from_utf8_lossy(&rig.side_files()[0]).contains(text_of(&item)));
    rig.commit(vec![item]).unwrap();
    rig
}

#[test]
fn an_erasure_that_dies_halfway_is_finished() {
    let take_down = |rig: &mut Rig| rig.take_down(rig.log[0].entry.name);
    let finished = std::cell::Cell::new(0);
    let changes = fail_every_change(rig_with_a_record_in_a_side_file, take_down, |rig| {
        finished.update(|count| count + usize::from(!rig.disk.holds(text_of(&rig.log[0]))));
    });
    // The takedown is written and synced; then a side file and a segment are each replaced.
    assert_eq!(changes, 2 + 5 + 5);
    assert!(finished.get() >= (5 + 5) * Fault::ALL.len() * 2, "once it is synced, it takes hold");
}

#[test]
fn every_change_of_a_recovery_may_fail() {
    let torn = || {
        let mut rig = Rig::new(3);
        rig.publish_lessons(2).unwrap();
        rig.disk.fail_after(0, Fault::Short);
        rig.publish_lessons(3).unwrap_err();
        rig
    };
    // A side file is made in five changes; the segment is rewritten, cut and synced, as is its name.
    assert_eq!(fail_every_change(torn, Rig::recover, |_| ()), 5 + 4);
}

#[test]
fn a_full_disk_refuses_and_then_resumes() {
    let mut rig = Rig::new(4);
    rig.publish(4).unwrap();
    let before = rig.disk.files();
    rig.disk.set_full(true);
    assert!(matches!(rig.publish(2), Err(StoreError::NoRoom)));
    assert_eq!(rig.disk.files(), before);
    rig.audit();
    rig.restart().unwrap();
    assert!(matches!(rig.store().check_writable(), Err(StoreError::NoRoom)));
    rig.disk.set_full(false);
    rig.publish(2).unwrap();
    rig.audit();
}

#[test]
fn nothing_is_written_between_a_failure_and_recovery() {
    let mut rig = Rig::new(5);
    rig.publish(2).unwrap();
    rig.disk.fail_after(1, Fault::Lost);
    rig.publish(2).unwrap_err();
    let before = rig.disk.files();
    assert!(matches!(rig.publish(1), Err(StoreError::NeedsRecovery)));
    assert_eq!(rig.disk.files(), before);
    assert_eq!(rig.store().tree().size(), 2, "what is not on disk cannot be signed");
}
