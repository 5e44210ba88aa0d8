//! The hosts that a program called and its plan does not name, and what to tell the user of them.

use std::collections::BTreeMap;

use itertools::Itertools;
use parking_lot::Mutex;

use super::opening::Destination;
use crate::trial::live::plan::Plan;

/// How many hosts a message names.
const NAMED: usize = 10;
/// The ports on which mail is submitted.
pub const MAIL_PORTS: [u16; 6] = [25, 465, 587, 2465, 2525, 2587];
/// The usual ports of what a trial can step through.
const DATABASES: [(u16, &str); 3] = [(3306, "mysql"), (5432, "postgres"), (6379, "redis")];

/// Of several calls to one host, the one that is last in this order is told of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Why {
    /// It is not named, and what was sent there is neither HTTP nor mail.
    OtherProtocol {
        port: u16,
    },
    Mail,
    Http,
    /// The client broke off its handshake, or insists on HTTP/2.
    Unreadable {
        is_named: bool,
    },
}

#[derive(Clone)]
pub struct Refusal {
    pub host: String,
    pub why: Why,
    /// Whether a call to it would have been a step, had the plan named it.
    pub hid_a_step: bool,
}

#[derive(Default)]
pub struct Refusals(Mutex<BTreeMap<String, Refusal>>);

impl Refusals {
    pub(super) fn add(&self, Destination { host, .. }: &Destination, why: Why) {
        let first = Refusal { host: host.clone(), why, hid_a_step: false };
        self.0
            .lock()
            .entry(host.clone())
            .and_modify(|it| it.why = it.why.max(why))
            .or_insert(first);
    }

    pub fn note_hidden_step(&self, host: &str) {
        self.0.lock().get_mut(host).into_iter().for_each(|it| it.hid_a_step = true);
    }

    pub fn all(&self) -> Vec<Refusal> {
        self.0.lock().values().cloned().collect()
    }
}

/// Says what was refused, with the lines that would name it. It is empty if nothing was.
pub fn advice(refusals: &[Refusal], plan: &Plan) -> String {
    let mut taken = plan.services.iter().map(|service| service.name.clone()).collect_vec();
    let (mut lines, mut unread) = (String::new(), Vec::new());
    for Refusal { host, why, .. } in refusals.iter().sorted_by_key(|it| !it.hid_a_step).take(NAMED)
    {
        unread.extend(matches!(why, Why::Unreadable { .. }).then_some(host));
        let bracketed = if host.contains(':') { format!("[{host}]") } else { host.clone() };
        let name = name_for(host, &taken);
        let value = match why {
            Why::Unreadable { is_named: true } => continue,
            Why::OtherProtocol { port } => match DATABASES.iter().find(|it| it.0 == *port) {
                Some((_, scheme)) => format!(
                    "\"{scheme}://{bracketed}:{port}\"   # add its login and --allow-remote, and give the program {{{{{name}.url}}}}"
                ),
                None => format!(
                    "\"tcp://{bracketed}:{port}\"   # passed through unseen, with --allow-remote"
                ),
            },
            Why::Mail => format!("{{ protocol = \"smtp\", host = \"{bracketed}\" }}"),
            // These clients make their own reply of an empty one, or reject any without `ok`.
            _ if host.ends_with(".amazonaws.com") => format!("{{ host = \"{host}\" }}"),
            _ if host == "slack.com" => {
                format!("{{ host = \"{host}\", reply = '{{\"ok\": true}}' }}")
            }
            _ => format!("{{ host = \"{bracketed}\", reply = '{{\"id\": \"{{{{unique}}}}\"}}' }}"),
        };
        lines.push_str(&format!("\n  {name} = {value}"));
        taken.push(name);
    }
    let more = refusals.len().saturating_sub(NAMED);
    let parts = [
        (!lines.is_empty()).then(|| {
            format!("Calls to hosts that the plan does not name were refused. To name them, add under [services]:{lines}")
        }),
        (more > 0).then(|| format!("  and {more} more. In a host, * matches anything.")),
        (!unread.is_empty()).then(|| {
            format!(
                "A call to {} could not be read: its client did not trust the trial's certificate, or speaks \
                 only HTTP/2. Have it trust the file in $SSL_CERT_FILE, or give it {{{{NAME.url}}}} as its address.",
                unread.iter().format(", ")
            )
        }),
    ];
    parts.into_iter().flatten().join("\n")
}

/// `stripe` for api.stripe.com, and `sqs` for sqs.eu-west-1.amazonaws.com.
fn name_for(host: &str, taken: &[String]) -> String {
    let labels = host.split('.').collect_vec();
    let label = if host.ends_with(".amazonaws.com") { 0 } else { labels.len().saturating_sub(2) };
    let is_word = labels[label].starts_with(char::is_alphabetic) && !host.contains(':');
    let name = if is_word { labels[label] } else { "remote" };
    let names =
        std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name}{number}")));
    names.take(taken.len() + 1).find(|name| !taken.contains(name)).unwrap_or_default()
}
