//! What the connections through a MySQL proxy share with each other, and with the service.

use std::collections::{BTreeMap, BTreeSet};

use crate::trial::live::service::sql::catalog::Catalog;

#[derive(Default)]
pub struct Shared {
    pub catalog: Catalog,
    /// The procedures that are known not to end a transaction, each with a `(`.
    pub plain_procedures: BTreeSet<String>,
    /// By session: how many locks it has from `GET_LOCK` and `LOCK TABLES`. The server says that a
    /// session waits for such a lock, but not for whom.
    pub locks: BTreeMap<u32, usize>,
    /// Whether the program reads `ROW_COUNT()`, which a statement of Cairn's own would reset.
    pub reads_row_count: bool,
    /// The first thing that could not be followed. After it there is no verdict.
    pub unfollowed: Option<String>,
}
