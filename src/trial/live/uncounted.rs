//! Finds what a plan's effects cannot show.

use itertools::Itertools;

use super::plan::{Counter, Plan};
use super::scheduler::TakenStep;
use super::service::http::Hit;
use super::suggest::{Table, names, words, writes_to};
use crate::trial::error::one_line;

/// The name and the query of each effect that is counted on a service.
fn counts_on(plan: &Plan, service: usize) -> impl Iterator<Item = (&String, &String)> {
    plan.effects.iter().filter_map(move |effect| match &effect.counter {
        Counter::Query(it) if it.service == Some(service) => Some((&effect.name, &it.text)),
        _ => None,
    })
}

pub fn is_counted(plan: &Plan, (service, table): &Table) -> bool {
    counts_on(plan, *service).any(|(_, sql)| names(sql, &table.table))
}

#[derive(Default)]
pub struct Uncounted {
    /// The effects whose counts a unique constraint holds to one.
    held_to_one: Vec<String>,
    /// The writes that no effect counts.
    writes: Vec<String>,
}

impl Uncounted {
    /// `tables`, `steps` and `hits` are those of one undisturbed delivery.
    pub fn find(plan: &Plan, tables: &[Table], steps: &[TakenStep], hits: &[Hit]) -> Self {
        let mut held_to_one = Vec::new();
        for (service, table) in tables {
            let is_held = |sql: &str| {
                let mut unique = table.keyed.iter().filter(|column| column.is_unique);
                words(sql).take(2).eq(["select", "count"])
                    && words(sql)
                        .filter(|word| ["from", "join", "or"].contains(&word.as_str()))
                        .count()
                        == 1
                    && names(sql, &table.table)
                    && unique.any(|column| names(sql, &column.column))
            };
            held_to_one.extend(
                counts_on(plan, *service).filter(|it| is_held(it.1)).map(|it| it.0.clone()),
            );
        }
        let is_seen = |step: &TakenStep| {
            let mut written = tables.iter().filter(|table| writes_to(step, table)).peekable();
            match written.peek() {
                Some(_) => written.any(|table| is_counted(plan, table)),
                // Without a table to go by, any count on its service may be of this write.
                None => {
                    counts_on(plan, step.call.service).next().is_some()
                        || hits.iter().any(|hit| hit.call == step.call.id)
                }
            }
        };
        let writes = steps.iter().filter(|step| step.changed_something() && !is_seen(step));
        Self {
            held_to_one,
            writes: writes.map(|step| one_line(&step.call.brief)).unique().collect(),
        }
    }

    /// A sentence for a pass, if a count could never have shown a duplicate.
    pub fn remark(&self) -> Option<String> {
        const NAMED: usize = 5;
        let held = Some(self.held_to_one.join(", ")).filter(|names| !names.is_empty())?;
        let others = match self.writes.iter().take(NAMED).join("; ") {
            none if none.is_empty() => none,
            writes => {
                format!("No effect counts these writes, so they may have been repeated: {writes}. ")
            }
        };
        Some(format!(
            "{others}A unique constraint holds {held} to one, so that count can show a loss but no duplicate."
        ))
    }

    pub fn has_writes(&self) -> bool {
        !self.writes.is_empty()
    }
}
