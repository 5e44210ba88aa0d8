//! Writes the `[effects]` that a program's own writes suggest, and finds those that a plan misses.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::call::{Countable, Purpose, with_wildcards};
use super::plan::{Counter, Plan};
use super::scheduler::Taken;
use super::service::http::Hit;
use super::service::{KeyedColumn, TableRows};
use super::template::KEYS;
use crate::trial::error::one_line;

const GREW: &str =
    "GREW ON THE REPEAT. If it is only a log, leave it out. If not, that is the bug.";
const HELD: &str = "A unique constraint holds this to one, so it can show a loss but no duplicate.";
/// How many writes or routes a message lists.
const LISTED: usize = 20;

/// A table, and its service's place in the plan.
pub type Table = (usize, TableRows);

/// What one delivery did, and then its repeat.
pub struct Survey {
    pub before: Vec<Table>,
    pub after: Vec<Table>,
    pub after_repeat: Vec<Table>,
    pub steps: Vec<Taken>,
    pub repeated_steps: Vec<Taken>,
}

struct Suggestion {
    name: String,
    service: usize,
    /// Its lines after `on`.
    keys: Vec<String>,
    remarks: Vec<String>,
    /// How often it happened in one delivery. Only once will do for an effect.
    times: u64,
    grew: bool,
}

/// JSON's strings are TOML's too.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = String> {
    let words = text.split(|it: char| !it.is_alphanumeric() && it != '_');
    words.filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// Whether SQL names this table or column, with or without its schema and quotes.
fn names(sql: &str, name: &str) -> bool {
    words(name).next_back().is_some_and(|name| words(sql).contains(&name))
}

impl Survey {
    /// Text to paste into the plan. All that is not an effect is a comment.
    pub fn effects(&self, plan: &Plan) -> String {
        let (mut text, mut used) = (String::new(), BTreeSet::new());
        let counted = self.after.iter().filter_map(|table| self.rows(table)).collect_vec();
        for it in counted.into_iter().chain(self.requests()).chain(self.mails(plan)) {
            let mut numbered = (2..).map(|number| format!("{}_{number}", it.name));
            let name = match used.insert(it.name.clone()) {
                true => it.name,
                false => numbered.find(|name| used.insert(name.clone())).unwrap_or_default(),
            };
            let several = (it.times > 1).then(|| {
                format!(
                    "This happened {} times, and an effect happens once. Narrow it to use it.",
                    it.times
                )
            });
            let remarks = it.grew.then(|| GREW.into()).into_iter().chain(it.remarks).chain(several);
            let on = format!("on = {}", quoted(&plan.services[it.service].name));
            let name = if name.is_ascii() { name } else { quoted(&name) };
            let lines = [format!("[effects.{name}]"), on].into_iter().chain(it.keys);
            text.push('\n');
            text.extend(remarks.map(|remark| format!("# {remark}\n")));
            text.extend(
                lines.map(|line| format!("{}{line}\n", if it.times > 1 { "# " } else { "" })),
            );
        }
        let others = self.other_writes();
        if !others.is_empty() {
            text.push_str(
                "\n# These writes added no row that holds the key. If one is an effect, as a change of \
                 status\n# or of a balance may be, write a `count` that gives 1 once it has happened.\n",
            );
            text.extend(
                others.iter().take(LISTED).map(|write| format!("#   {}\n", one_line(write))),
            );
        }
        text
    }

    /// The best column by which the delivery added rows to a table that had none for its key.
    fn new_rows<'a>(&self, (service, table): &'a Table) -> Option<&'a KeyedColumn> {
        table.keyed.iter().find(|column| rows_in(&self.before, *service, table, column) == 0)
    }

    fn rows(&self, found @ (service, table): &Table) -> Option<Suggestion> {
        let column = self.new_rows(found)?;
        let count = column.count_sql.replace("{}", &format!("{{{{{}}}}}", KEYS[column.value]));
        Some(Suggestion {
            name: words(&table.table).next_back().unwrap_or("rows".into()),
            service: *service,
            keys: vec![format!("count = {}", quoted(&count))],
            remarks: column.is_unique.then(|| HELD.into()).into_iter().collect(),
            times: column.rows,
            grew: rows_in(&self.after_repeat, *service, table, column) > column.rows,
        })
    }

    fn requests(&self) -> Vec<Suggestion> {
        let writes = |steps: &[Taken]| {
            let writes = steps.iter().filter(|step| step.call.purpose == Purpose::Write);
            let request = |step: &Taken| match step.call.countable.clone()? {
                Countable::Request { route, key } => {
                    Some(((step.call.service, with_wildcards(&route)), key))
                }
                Countable::Mail { .. } => None,
            };
            writes.filter_map(request).collect_vec()
        };
        let (first, repeated) = (writes(&self.steps), writes(&self.repeated_steps));
        let suggest =
            |(place @ (service, route), key): &((usize, String), Option<(String, String)>)| {
                let own = || first.iter().filter(|it| it.0 == *place);
                let is_new = |key: &Option<_>| key.is_none() || own().all(|it| it.1 != *key);
                let how = match key {
                    Some((header, _)) => format!("key_header = {}", quoted(header)),
                    None => "# promise = \"at-least-once\"   # if the service cannot drop a repeat"
                        .into(),
                };
                Suggestion {
                    name: words(route).next_back().unwrap_or_default(),
                    service: *service,
                    keys: vec![format!("request = {}", quoted(route)), how],
                    remarks: Vec::new(),
                    times: own().count() as u64,
                    grew: repeated.iter().any(|it| it.0 == *place && is_new(&it.1)),
                }
            };
        first.iter().unique_by(|it| &it.0).map(suggest).collect()
    }

    /// Mails are told apart by their subjects or, if those are alike, by their recipients.
    fn mails(&self, plan: &Plan) -> Vec<Suggestion> {
        let mails = |steps: &[Taken]| {
            let mail = |step: &Taken| match &step.call.countable {
                Some(Countable::Mail { to, subject }) => {
                    Some((step.call.service, with_wildcards(subject), with_wildcards(to)))
                }
                _ => None,
            };
            steps.iter().filter_map(mail).collect_vec()
        };
        let (first, repeated) = (mails(&self.steps), mails(&self.repeated_steps));
        let suggest = |mail @ (service, subject, to): &(usize, String, String)| {
            let others = || first.iter().filter(|it| it.0 == *service && *it != mail);
            let by_subject = others().next().map(|_| format!("subject = {}", quoted(subject)));
            let by_to = others().any(|it| it.1 == *subject).then(|| format!("to = {}", quoted(to)));
            let promise = "promise = \"at-least-once\"   # or \"at-most-once\": nothing sends a mail exactly once";
            Suggestion {
                name: format!("mail_by_{}", plan.services[*service].name),
                service: *service,
                keys: by_subject.into_iter().chain(by_to).chain([promise.into()]).collect(),
                remarks: Vec::new(),
                times: first.iter().filter(|it| *it == mail).count() as u64,
                grew: repeated.contains(mail),
            }
        };
        first.iter().unique().map(suggest).collect()
    }

    /// Each is marked if the repeat made it too.
    fn other_writes(&self) -> Vec<String> {
        let is_suggested = |step: &Taken| {
            let mut counted = self.after.iter().filter(|table| self.new_rows(table).is_some());
            step.call.countable.is_some() || counted.any(|table| writes_to(step, table))
        };
        let line = |step: &Taken| {
            let is_same = |it: &&Taken| it.name.shape == step.name.shape;
            let is_repeated =
                self.repeated_steps.iter().filter(is_same).any(Taken::changed_something);
            format!(
                "{}{}",
                step.call.brief,
                if is_repeated { "   (again on the repeat)" } else { "" }
            )
        };
        let writes =
            self.steps.iter().filter(|step| step.changed_something() && !is_suggested(step));
        writes.unique_by(|step| &step.name.shape).map(line).collect()
    }
}

fn rows_in(tables: &[Table], service: usize, table: &TableRows, column: &KeyedColumn) -> u64 {
    let same = tables.iter().filter(|it| it.0 == service && it.1.table == table.table);
    let columns = same.flat_map(|it| &it.1.keyed).filter(|it| it.column == column.column);
    columns.map(|it| it.rows).max().unwrap_or(0)
}

fn writes_to(step: &Taken, (service, table): &Table) -> bool {
    step.call.service == *service && names(&step.call.brief, &table.table)
}

/// What a plan's effects cannot show.
#[derive(Default)]
pub struct Uncounted {
    /// The effects whose counts a unique constraint holds to one.
    held_to_one: Vec<String>,
    /// The writes that no effect counts.
    writes: Vec<String>,
}

impl Uncounted {
    /// `tables`, `steps` and `hits` are those of one undisturbed delivery.
    pub fn find(plan: &Plan, tables: &[Table], steps: &[Taken], hits: &[Hit]) -> Self {
        let counts_on = |service: usize| {
            plan.effects.iter().filter_map(move |effect| match &effect.counter {
                Counter::Query(it) if it.service == Some(service) => Some((&effect.name, &it.text)),
                _ => None,
            })
        };
        let mut held_to_one = Vec::new();
        for (service, table) in tables {
            let is_held = |sql: &str| {
                let mut unique = table.keyed.iter().filter(|column| column.is_unique);
                words(sql).take(2).eq(["select", "count"])
                    && words(sql).filter(|word| word == "from" || word == "join").count() == 1
                    && names(sql, &table.table)
                    && unique.any(|column| names(sql, &column.column))
            };
            held_to_one
                .extend(counts_on(*service).filter(|it| is_held(it.1)).map(|it| it.0.clone()));
        }
        let is_counted = |step: &&Taken| {
            let written = || tables.iter().filter(|table| writes_to(step, table));
            // Without a table to go by, any count on its service may be of this write.
            let reads_it =
                |sql| written().next().is_none() || written().any(|it| names(sql, &it.1.table));
            hits.iter().any(|hit| hit.call == step.call.id)
                || counts_on(step.call.service).any(|(_, sql)| reads_it(sql))
        };
        let writes = steps.iter().filter(|step| step.changed_something() && !is_counted(step));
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
            writes => format!(" No effect counts these other writes: {writes}."),
        };
        Some(format!(
            "A unique constraint holds {held} to one, so that count can show a loss but no duplicate.{others}"
        ))
    }

    pub fn has_writes(&self) -> bool {
        !self.writes.is_empty()
    }
}

/// The routes that the stand-ins were asked for, as a paragraph of comments.
pub fn routes_asked_for(plan: &Plan, routes: &BTreeSet<(usize, String)>) -> String {
    let asked =
        routes.iter().filter(|(service, _)| plan.services[*service].kind.upstream().is_none());
    let line = |(service, route): &(usize, String)| {
        format!("#   {}: {}\n", plan.services[*service].name, one_line(route))
    };
    match asked.take(LISTED).map(line).join("") {
        none if none.is_empty() => none,
        lines => format!(
            "\n# The stand-ins were asked for these routes. Each can have its own reply, under `routes`.\n{lines}"
        ),
    }
}
