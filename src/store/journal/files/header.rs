//! `header.json`: which log a journal holds, and its policy.

use serde::{Deserialize, Serialize};

use super::disk::Disk;
use super::segment::Segment;
use crate::log::LogKey;
use crate::plumbing::durable::if_present;
use crate::store::error::{AtPath, StoreError};

pub const HEADER_FILE: &str = "header.json";
const FORMAT: &str = "cairn-journal/1";

#[derive(Serialize, Deserialize)]
pub struct Header {
    format: String,
    pub log_key: LogKey,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
}

impl Header {
    pub fn new(log_key: &LogKey, policy: Option<&str>) -> Self {
        Self { format: FORMAT.into(), log_key: log_key.clone(), policy: policy.map(str::to_owned) }
    }

    /// `None` if no journal was ever created here.
    pub fn read(disk: &dyn Disk) -> Result<Option<Self>, StoreError> {
        let path = disk.path().join(HEADER_FILE);
        let damaged = |why: String| StoreError::Damaged { place: path.display().to_string(), why };
        let Some(file) = if_present(disk.open(HEADER_FILE)).at(&path)? else {
            let names = if_present(disk.list()).at(disk.path())?.unwrap_or_default();
            let has_lines = names.iter().any(|name| Segment::first_in(name).is_some());
            return if has_lines { Err(damaged("the file is missing".into())) } else { Ok(None) };
        };
        let header: Self = serde_json::from_slice(&file.read_all().at(&path)?)
            .map_err(|error| damaged(error.to_string()))?;
        if header.format != FORMAT {
            let (path, format) = (path.display(), header.format);
            return Err(StoreError::Unusable(format!("{path} is {format}: use a newer cairn")));
        }
        Ok(Some(header))
    }

    pub fn write(&self, disk: &dyn Disk) -> Result<(), StoreError> {
        let text = serde_json::to_string(self).expect("a header has only strings") + "\n";
        disk.replace(HEADER_FILE, text.as_bytes()).at(disk.path()).map(drop)
    }
}
