//! Writes the `[effects]` that a program's own writes suggest.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::call::{Countable, Purpose, with_wildcards};
use super::plan::Plan;
use super::scheduler::TakenStep;
use super::service::{KeyedColumn, TableRows};
use super::template::KEYS;
use crate::trial::error::one_line;

const GREW: &str =
    "GREW ON THE REPEAT. If it is only a log, leave it out. If not, that is the bug.";
const HELD: &str = "A unique constraint holds this to one, so it can show a loss but no duplicate.";
/// How many writes or routes a message lists.
const LISTED: usize = 20;

static EQUALITY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"= '[^']*\{\}[^']*'").expect("a fixed pattern"));

/// A table, and its service's place in the plan.
pub type Table = (usize, TableRows);

/// What one delivery did, and then its repeat.
pub struct Survey {
    pub before: Vec<Table>,
    pub after: Vec<Table>,
    pub after_repeat: Vec<Table>,
    pub steps: Vec<TakenStep>,
    pub repeated_steps: Vec<TakenStep>,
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

pub fn words(text: &str) -> impl DoubleEndedIterator<Item = String> {
    let words = text.split(|it: char| !it.is_alphanumeric() && it != '_');
    words.filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// Whether SQL names this table or column, with or without its schema and quotes.
pub fn names(sql: &str, name: &str) -> bool {
    words(name).next_back().is_some_and(|name| words(sql).contains(&name))
}

impl Survey {
    /// Text to paste into the plan. All that is not an effect is a comment.
    pub fn effects(&self, plan: &Plan, hide: &dyn Fn(&str) -> String) -> String {
        let (mut text, mut used) = (String::new(), BTreeSet::new());
        let counted = self.after.iter().filter_map(|table| self.rows(table, hide)).collect_vec();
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
        if plan.later.is_some() {
            text.push_str(
                "\n# One count must be changed by message.later. Add what that takes, as in AND status = 'paid'.\n",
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

    /// The columns by which the delivery added rows to a table that had none for its key, best first.
    fn new_rows<'a>(&self, (service, table): &'a Table) -> Vec<&'a KeyedColumn> {
        let is_new = |column: &&KeyedColumn| rows_in(&self.before, *service, table, column) == 0;
        table.keyed.iter().filter(is_new).collect()
    }

    /// A duplicate row may hold the key in only one of the columns that the first does, so all are
    /// asked, as long as they pick the same rows now.
    fn rows(
        &self,
        found @ (service, table): &Table,
        hide: &dyn Fn(&str) -> String,
    ) -> Option<Suggestion> {
        let mut columns = self.new_rows(found);
        let times = columns.first()?.rows;
        let before = self.before.iter().find(|it| it.0 == *service && it.1.table == table.table);
        let gained = table.rows.saturating_sub(before.map_or(0, |it| it.1.rows));
        columns.retain(|column| column.rows == times);
        columns.truncate(if gained == times { usize::MAX } else { 1 });
        let condition = |column: &&KeyedColumn| {
            let key = format!("{{{{{}}}}}", KEYS[column.value]);
            let exact = column.condition.replace("{}", &key);
            // The text around the key may be a secret.
            match hide(&exact) == exact {
                true => exact,
                false => EQUALITY.replace(&column.condition, "LIKE '%{}%'").replace("{}", &key),
            }
        };
        let count = format!(
            "SELECT count(*) FROM {} WHERE {}",
            table.table,
            columns.iter().map(condition).join(" OR ")
        );
        let is_held = matches!(columns[..], [only] if only.is_unique);
        Some(Suggestion {
            name: words(&table.table).next_back().unwrap_or("rows".into()),
            service: *service,
            keys: vec![format!("count = {}", quoted(&count))],
            remarks: is_held.then(|| HELD.into()).into_iter().collect(),
            times,
            grew: columns.iter().any(|it| rows_in(&self.after_repeat, *service, table, it) > times),
        })
    }

    fn requests(&self) -> Vec<Suggestion> {
        let writes = |steps: &[TakenStep]| {
            let writes = steps.iter().filter(|step| step.call.purpose == Purpose::Write);
            let request = |step: &TakenStep| match step.call.countable.clone()? {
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
        let mails = |steps: &[TakenStep]| {
            let mail = |step: &TakenStep| match &step.call.countable {
                Some(Countable::Mail { to, subject }) => {
                    Some((step.call.service, with_wildcards(subject), to.replace("[hidden]", "*")))
                }
                _ => None,
            };
            steps.iter().filter_map(mail).collect_vec()
        };
        let (first, repeated) = (mails(&self.steps), mails(&self.repeated_steps));
        let suggest = |mail @ (service, subject, to): &(usize, String, String)| {
            let others = || first.iter().filter(|it| it.0 == *service && *it != mail);
            let by_subject = others().next().map(|_| format!("subject = {}", quoted(subject)));
            // A subject is matched as a part, so it also picks any that is longer.
            let alike = || first.iter().filter(|it| it.0 == *service && it.1.contains(subject));
            let by_to = alike().any(|it| it != mail).then(|| format!("to = {}", quoted(to)));
            let promise = "promise = \"at-least-once\"   # or \"at-most-once\": nothing sends a mail exactly once";
            Suggestion {
                name: format!("mail_by_{}", plan.services[*service].name),
                service: *service,
                keys: by_subject.into_iter().chain(by_to).chain([promise.into()]).collect(),
                remarks: Vec::new(),
                times: alike().filter(|it| it.2 == *to).count() as u64,
                grew: repeated.contains(mail),
            }
        };
        first.iter().unique().map(suggest).collect()
    }

    /// Each is marked if the repeat made it too.
    fn other_writes(&self) -> Vec<String> {
        let is_suggested = |step: &TakenStep| {
            let mut counted = self.after.iter().filter(|table| !self.new_rows(table).is_empty());
            step.call.countable.is_some() || counted.any(|table| writes_to(step, table))
        };
        let line = |step: &TakenStep| {
            let is_same = |it: &&TakenStep| it.name.shape == step.name.shape;
            let is_repeated =
                self.repeated_steps.iter().filter(is_same).any(TakenStep::changed_something);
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

pub fn writes_to(step: &TakenStep, (service, table): &Table) -> bool {
    step.call.service == *service && names(&step.call.brief, &table.table)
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
            "\n# The stand-ins were asked for these routes. Each can have its own reply, under `routes`.\n\
             # A GET that sends something can be an effect too.\n{lines}"
        ),
    }
}
