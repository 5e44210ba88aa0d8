//! Bytes that are not the journal's, and that are kept beside it rather than thrown away.

use super::disk::Disk;
use super::line;
use crate::store::error::{AtPath, StoreError};
use crate::store::journal::Erasure;

const PREFIX: &str = "torn-";

/// Keeps bytes that stood where entry `index` belongs, and returns the file's name.
pub fn set_aside(disk: &dyn Disk, index: u64, bytes: &[u8]) -> Result<String, StoreError> {
    let name = format!("{PREFIX}{index}-{:08x}.txt", crc32fast::hash(bytes));
    disk.replace(&name, bytes).at(disk.path().join(&name))?;
    Ok(name)
}

/// A torn line may be an earlier attempt at a record that is being erased.
pub fn erase(disk: &dyn Disk, erasures: &[Erasure]) -> std::io::Result<()> {
    let names: Vec<String> = erasures.iter().map(|erasure| erasure.name.to_string()).collect();
    let is_harmless = |torn: &&[u8]| names.iter().all(|it| line::is_of_another_record(torn, it));
    for file in disk.list()?.iter().filter(|file| file.starts_with(PREFIX)) {
        let torn = disk.open(file)?.read_all()?;
        let kept = line::split(&torn).filter(is_harmless).collect::<Vec<_>>().concat();
        if kept.len() < torn.len() {
            disk.replace(file, &kept)?;
        }
    }
    Ok(())
}
