//! Keys, fleets and trust, as sets of records that the catalog can filter by.

use std::sync::Arc;

use itertools::Itertools;

use crate::commons::Commons;
use crate::identity::Key;
use crate::standing::{self, Cosigned, Fleet, Held, Judge};
use crate::store::catalog::{Selection, Signed, Signers, Trust};
use crate::store::{StoreError, View};

/// Whose records a listing asks for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::commons) enum Signatory {
    Key { key: Key, with_withdrawn: bool },
    Fleet { root: Key, with_withdrawn: bool },
}

impl Commons {
    pub(super) fn signed_by(&self, signatory: Signatory) -> Result<Selection, StoreError> {
        self.selections.get_or_make(self, signatory, || {
            let view = self.store.view()?;
            let judge = self.judge(&view);
            let (Signatory::Key { with_withdrawn, .. } | Signatory::Fleet { with_withdrawn, .. }) =
                signatory;
            let wanted = if with_withdrawn { Cosigned::All } else { Cosigned::Standing };
            let signers = match signatory {
                Signatory::Key { key, .. } => Signers {
                    published: vec![(vec![Signed::By(key)], None)],
                    cosigned: judge.cosigned_by(key, wanted)?,
                },
                Signatory::Fleet { root, .. } => signers_in(&judge, &[judge.fleet(root)?], wanted)?,
            };
            Ok(signers.listed(with_withdrawn).remembered())
        })
    }

    /// `None` if nobody is trusted. Only a search that filters or counts by verdict needs the trials.
    pub(super) fn trust(&self, with_trials: bool) -> Result<Option<Arc<Trust>>, StoreError> {
        if self.trusted().is_empty() {
            return Ok(None);
        }
        let signers = self.trusted_lessons.get_or_make(self, (), || self.find_trusted_lessons())?;
        let tried = match with_trials {
            true => self.trusted_trials.get_or_make(self, (), || self.find_trusted_trials())?,
            false => Arc::default(),
        };
        Ok(Some(Arc::new(Trust { signers, tried })))
    }

    fn find_trusted_lessons(&self) -> Result<Selection, StoreError> {
        let view = self.store.view()?;
        let judge = self.judge(&view);
        let signers = signers_in(&judge, &judge.trusted_fleets()?, Cosigned::TrustedLessons)?;
        Ok(signers.trusted().remembered())
    }

    fn find_trusted_trials(&self) -> Result<Arc<[(u64, bool)]>, StoreError> {
        let view = self.store.view()?;
        let judge = self.judge(&view);
        let authors = judge.possibly_trusted()?.into_iter().unique();
        let schemas: Vec<Held> = authors.map(|it| judge.tried_by(it)).flatten_ok().try_collect()?;
        let passes =
            |it: Held| Ok((it.first.index, standing::passes(&judge.sample_of_trials(&it)?)));
        schemas.into_iter().unique_by(|it| it.first.index).map(passes).collect()
    }
}

fn signers_in(
    judge: &Judge<View>,
    fleets: &[Fleet],
    wanted: Cosigned,
) -> Result<Signers, StoreError> {
    let mut signers = Signers::default();
    for fleet in fleets {
        let members = fleet.members.iter().copied().map(Signed::Author).collect();
        signers
            .published
            .extend([(vec![Signed::Author(fleet.root)], None), (members, fleet.closed_at)]);
        for (author, closed_at) in fleet.authors() {
            signers.cosigned.extend(judge.cosigned_for(author, closed_at, wanted)?);
        }
    }
    Ok(signers)
}
