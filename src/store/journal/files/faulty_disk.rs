//! A disk in memory that fails when told to and forgets what was not synced.
//!
//! It is as unkind as Linux may be. A power cut keeps any of the unsynced sectors, any length
//! between the old and the new, and any prefix of the unsynced changes to names. A failed sync
//! marks sectors clean without storing them, so a second sync does not store them either.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;

use super::disk::{Disk, DiskFile, Stamp};

/// Smaller than a line, so that cuts and holes fall inside lines.
const SECTOR: usize = 128;

/// What becomes of a change that is reported as failed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    Lost,
    /// Half of a write is stored, as when the disk fills. Any other change is lost.
    Short,
    Stored,
}

impl Fault {
    pub const ALL: [Self; 3] = [Self::Lost, Self::Short, Self::Stored];
}

/// Clones are handles on one disk.
#[derive(Clone, Default)]
pub struct FaultyDisk(Arc<Mutex<State>>);

/// Each name's place in [`State::files`].
type Names = BTreeMap<String, usize>;

#[derive(Default)]
struct State {
    files: Vec<Bytes>,
    names: Names,
    /// The names before each change since the folder was synced.
    earlier_names: Vec<Names>,
    /// How many changes succeed before one fails, and how it fails.
    planned: Option<(usize, Fault)>,
    full: bool,
    after_next_sync: Option<Meddling>,
}

type Meddling = Box<dyn FnOnce(&FaultyDisk) + Send>;

#[derive(Default)]
struct Bytes {
    cached: Vec<u8>,
    stored: Vec<u8>,
    dirty: BTreeSet<usize>,
}

struct File {
    disk: FaultyDisk,
    number: usize,
}

impl FaultyDisk {
    /// Lets `changes` writes, syncs, truncations and changes of name succeed, and fails the next.
    pub fn fail_after(&self, changes: usize, fault: Fault) {
        self.0.lock().planned = Some((changes, fault));
    }

    /// Lets another program act just after the next file is synced.
    pub fn after_next_sync(&self, meddle: impl FnOnce(&Self) + Send + 'static) {
        self.0.lock().after_next_sync = Some(Box::new(meddle));
    }

    pub fn cancel_fault(&self) {
        self.0.lock().planned = None;
    }

    pub fn set_full(&self, full: bool) {
        self.0.lock().full = full;
    }

    pub fn cut_power(&self, rng: &mut Rng) {
        let state = &mut *self.0.lock();
        state.earlier_names.push(state.names.clone());
        state.names = rng.choice(state.earlier_names.drain(..)).unwrap();
        for file in &mut state.files {
            let (old, new) = (file.stored.len(), file.cached.len());
            let between = rng.usize(old.min(new)..=old.max(new));
            file.dirty.retain(|_| rng.u8(..4) > 0);
            file.store(rng.choice([old, between, new]).unwrap());
            file.cached.clone_from(&file.stored);
        }
    }

    /// Puts a new file under a name, or removes the name, as another program would. It is durable
    /// at once, and meets no planned fault.
    pub fn swap(&self, name: &str, bytes: Option<&[u8]>) {
        let state = &mut *self.0.lock();
        let number = state.files.len();
        let (cached, dirty) = (bytes.unwrap_or_default().to_vec(), BTreeSet::new());
        state.files.push(Bytes { stored: cached.clone(), cached, dirty });
        for names in state.earlier_names.iter_mut().chain([&mut state.names]) {
            names.remove(name);
            names.extend(bytes.map(|_| (name.to_owned(), number)));
        }
    }

    /// Every file, as a reader sees it.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let state = self.0.lock();
        let read =
            |(name, number): (&String, &usize)| (name.clone(), state.files[*number].cached.clone());
        state.names.iter().map(read).collect()
    }

    /// Whether a file holds `text`, or would after some power cut.
    pub fn holds(&self, text: &str) -> bool {
        let state = self.0.lock();
        let numbers = state.earlier_names.iter().chain([&state.names]).flat_map(Names::values);
        numbers
            .flat_map(|number| [&state.files[*number].cached, &state.files[*number].stored])
            .any(|bytes| String::from_utf8_lossy(bytes).contains(text))
    }

    fn change(&self, make: impl FnOnce(&mut State, Option<Fault>)) -> io::Result<()> {
        let state = &mut *self.0.lock();
        let fault = state.planned.take_if(|(changes, _)| *changes == 0).map(|(_, fault)| fault);
        state.planned.iter_mut().for_each(|(changes, _)| *changes -= 1);
        make(state, fault);
        fault.map_or(Ok(()), |fault| Err(io::Error::other(format!("planned fault: {fault:?}"))))
    }

    /// A change that happens whole or not at all.
    fn change_whole(&self, make: impl FnOnce(&mut State)) -> io::Result<()> {
        self.change(|state, fault| {
            if matches!(fault, None | Some(Fault::Stored)) {
                make(state);
            }
        })
    }

    fn number_of(&self, name: &str) -> io::Result<usize> {
        self.0.lock().names.get(name).copied().ok_or(io::ErrorKind::NotFound.into())
    }
}

impl State {
    fn names_mut(&mut self) -> &mut Names {
        self.earlier_names.push(self.names.clone());
        &mut self.names
    }
}

impl Bytes {
    fn store(&mut self, length: usize) {
        self.stored.resize(length, 0);
        let end = length.min(self.cached.len());
        for sector in std::mem::take(&mut self.dirty) {
            let range = (sector * SECTOR).min(end)..((sector + 1) * SECTOR).min(end);
            self.stored[range.clone()].copy_from_slice(&self.cached[range]);
        }
    }
}

impl Disk for FaultyDisk {
    fn path(&self) -> &Path {
        Path::new("journal")
    }

    fn is_in_place(&self) -> io::Result<bool> {
        Ok(true)
    }

    fn stamp(&self, name: &str) -> io::Result<Stamp> {
        self.open(name)?.stamp()
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.0.lock().names.keys().cloned().collect())
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        Ok(Arc::new(File { disk: self.clone(), number: self.number_of(name)? }))
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        self.change_whole(|state| match state.names.get(name) {
            Some(number) => state.files[*number].cached.clear(),
            None => {
                let number = state.files.len();
                state.files.push(Bytes::default());
                state.names_mut().insert(name.into(), number);
            }
        })?;
        self.open(name)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let number = self.number_of(from)?;
        self.change_whole(|state| {
            state.names_mut().remove(from);
            state.names.insert(to.into(), number);
        })
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.number_of(name)?;
        self.change_whole(|state| _ = state.names_mut().remove(name))
    }

    fn sync(&self) -> io::Result<()> {
        self.change_whole(|state| state.earlier_names.clear())
    }

    fn has_room(&self) -> io::Result<bool> {
        Ok(!self.0.lock().full)
    }
}

impl DiskFile for File {
    fn stamp(&self) -> io::Result<Stamp> {
        let bytes = &self.disk.0.lock().files[self.number].cached;
        // There is no clock here, so the contents stand for the time.
        let changed = (crc32fast::hash(bytes).into(), 0);
        Ok(Stamp { identity: (0, self.number as u64), size: bytes.len() as u64, changed })
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let (state, start) = (self.disk.0.lock(), offset as usize);
        let bytes = state.files[self.number].cached.get(start..start + length);
        bytes.map(<[u8]>::to_vec).ok_or(io::ErrorKind::UnexpectedEof.into())
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.disk.change(|state, fault| {
            let bytes = match fault {
                Some(Fault::Lost) => return,
                Some(Fault::Short) => &bytes[..bytes.len() / 2],
                Some(Fault::Stored) | None => bytes,
            };
            let file = &mut state.files[self.number];
            let (start, end) = (offset as usize, offset as usize + bytes.len());
            file.cached.resize(file.cached.len().max(end), 0);
            file.cached[start..end].copy_from_slice(bytes);
            file.dirty.extend(start / SECTOR..end.div_ceil(SECTOR));
        })
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.disk.change_whole(|state| state.files[self.number].cached.resize(size as usize, 0))
    }

    fn sync(&self) -> io::Result<()> {
        self.disk.change(|state, fault| {
            let file = &mut state.files[self.number];
            match fault {
                Some(Fault::Lost | Fault::Short) => file.dirty.clear(),
                Some(Fault::Stored) | None => file.store(file.cached.len()),
            }
        })?;
        let meddling = self.disk.0.lock().after_next_sync.take();
        meddling.into_iter().for_each(|meddle| meddle(&self.disk));
        Ok(())
    }
}
