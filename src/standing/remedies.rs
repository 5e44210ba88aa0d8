//! The lessons that say that they fix another.

use itertools::Itertools;

use super::crowds::Wanted;
use super::{Act, Answer, Detail, Facts, Held, Judge, Shared};

impl<F: Facts> Judge<'_, F> {
    /// Those that fix a lesson or an earlier version, less any that are erased, void or superseded.
    pub fn remedies(&self, lesson: &Held, holder: &Act) -> Answer<Vec<Held>, F> {
        let ancestry = self.ancestry(lesson, [*holder])?;
        let lists = ancestry.chains().into_iter().map(|it| (Shared::Fixes(it.start), it.depth));
        let signatures = self.gather(lists, Wanted::LIST, |signature| {
            let (Detail::Version(fixed), Some(fix)) =
                (signature.detail, self.held(signature.name)?)
            else {
                return Ok(false);
            };
            Ok(self.is_within(&ancestry, fixed)? && self.is_latest(&fix)?)
        })?;
        let names = signatures.into_iter().map(|signature| signature.name).unique();
        names.map(|name| self.held(name)).flatten_ok().collect()
    }
}
