//! What `/metrics` reports.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use crate::wire::{Code, Problem};

pub struct Metrics {
    registry: Registry,
    pub entries: Counter,
    pub replays: Counter,
    refusals: Family<[(&'static str, &'static str); 1], Counter>,
    pub sync_seconds: Histogram,
    pub batch_size: Histogram,
    pub log_size: Gauge,
    pub log_lead_seconds: Gauge,
    pub damaged_lines: Gauge,
    pub catalog_lag: Gauge,
    pub catalog_backlog_bytes: Gauge,
    pub mirror_lag: Gauge,
    pub mirror_following: Gauge,
    pub long_polls: Gauge,
    pub connections_refused: Counter,
}

impl Metrics {
    pub(super) fn new() -> Self {
        let mut registry = Registry::with_prefix("cairn");
        let to = &mut registry;
        let seconds = Histogram::new(exponential_buckets(0.000_125, 2.0, 16));
        let lines = Histogram::new(exponential_buckets(1.0, 2.0, 9));
        Self {
            entries: new(to, "entries", "Entries that this server appended"),
            replays: new(to, "replays", "Publishes given an earlier receipt"),
            refusals: new(to, "refusals", "Refusals, by problem code"),
            sync_seconds: add(
                to,
                "sync_seconds",
                "Time to append, sync and index a batch",
                seconds,
            ),
            batch_size: add(to, "batch_size", "Entries in a batch", lines),
            log_size: new(to, "log_size", "Entries in the log"),
            log_lead_seconds: new(to, "log_lead_seconds", "How far the log is ahead of the clock"),
            damaged_lines: new(to, "damaged_lines", "Lines of the journal found to be damaged"),
            catalog_lag: new(to, "catalog_lag", "Entries not yet searchable"),
            catalog_backlog_bytes: new(to, "catalog_backlog_bytes", "Bytes waiting to be indexed"),
            mirror_lag: new(to, "mirror_lag", "The origin's entries not yet here"),
            mirror_following: new(to, "mirror_following", "1 while a mirror follows its origin"),
            long_polls: new(to, "long_polls", "Readers waiting for the next entry"),
            connections_refused: new(
                to,
                "connections_refused",
                "Connections past an address's limit",
            ),
            registry,
        }
    }

    pub fn count_refusal(&self, code: Code) {
        self.refusals.get_or_create(&[("code", code.as_str())]).inc();
    }

    /// Counts a refusal that will travel inside a 200, where the server's guard does not see it.
    pub fn counted(&self, problem: Problem) -> Problem {
        problem.code().into_iter().for_each(|code| self.count_refusal(code));
        problem
    }

    pub(super) fn to_text(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn new<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    add(registry, name, help, M::default())
}
