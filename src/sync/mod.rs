//! Keeps one current lesson for each file in a folder.
//!
//! The commons is the only state. A sync reads the [folder](Folder), reads what the commons
//! [holds](Remote) of it, and [plans](Plan) the records that make the two agree:
//!
//! ```text
//! a.md  is written    A1
//! a.md  is edited     A2 supersedes A1
//! a.md  is reverted   A3 supersedes A2      A1's text, but another record
//! a.md  becomes b.md  B1 supersedes A3
//! b.md  is deleted    a retraction of B1
//! b.md  comes back    B2 supersedes B1
//! ```
//!
//! The design rests on one property: if part of a plan has been published, planning again gives the
//! rest of that plan. So a job that was killed needs no recovery, and two jobs that race on one
//! commit sign the same records.

mod find;
mod folder;
mod git;
mod lesson;
mod lineage;
mod plan;
mod remote;
mod renames;
mod skipping;
mod takedowns;
mod walk;

pub use self::find::find_lesson;
pub use self::folder::{Folder, FolderError, Source};
pub use self::lineage::Change;
pub use self::plan::{Plan, Step};
pub use self::remote::Remote;
pub use self::skipping::{Skip, by_content, by_path};
pub use self::walk::{Walk, WalkError};
