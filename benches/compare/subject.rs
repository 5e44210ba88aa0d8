//! The commons under test, and the work that it is put to.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::time::Instant;

use cairn::record::Name;
use cairn::wire::Envelope;

use crate::Outcome;
use crate::corpus::Corpus;
use crate::load::{self, CONNECTIONS, Posts, Reads, SECONDS};
use crate::process::{Cost, Server, cairn, cost, publish_rate};

pub struct Subject<'a> {
    pub server: Server,
    /// How many records one timed run publishes.
    pub step: usize,
    corpus: &'a Corpus,
    scratch: &'a Path,
    flags: Vec<OsString>,
    names: Vec<Name>,
    record_bytes: usize,
}

impl<'a> Subject<'a> {
    pub fn holding(
        records: usize,
        corpus: &'a Corpus,
        scratch: &'a Path,
        flags: Vec<OsString>,
    ) -> Outcome<Self> {
        let server = Server::start(scratch.join("data"), &flags)?;
        server.fill(&corpus.profiles())?;
        let mut subject = Self {
            server,
            step: records / 4,
            corpus,
            scratch,
            flags,
            names: Vec::new(),
            record_bytes: 0,
        };
        subject.grow_to(records)?;
        Ok(subject)
    }

    pub fn held(&self) -> usize {
        self.names.len()
    }

    pub fn grow_to(&mut self, records: usize) -> Outcome<()> {
        while self.held() < records {
            let envelopes = self.next((records - self.held()).min(50_000));
            self.server.fill(&envelopes)?;
            eprintln!("    holding {}", self.held());
        }
        Ok(())
    }

    /// Records that have not been published yet, and are about to be.
    fn next(&mut self, count: usize) -> Vec<Envelope> {
        let envelopes = self.corpus.signed(self.held()..self.held() + count);
        self.names.extend(envelopes.iter().map(|envelope| envelope.record.name()));
        self.record_bytes +=
            envelopes.iter().map(|envelope| envelope.record.as_bytes().len()).sum::<usize>();
        envelopes
    }

    pub fn publish(&mut self) -> Outcome<f64> {
        let (before, envelopes) = (self.server.metric("cairn_log_size")?, self.next(self.step));
        let rate = publish_rate(&[&self.server], &envelopes)?;
        assert_eq!(self.server.metric("cairn_log_size")?, before + self.step);
        Ok(rate)
    }

    /// wrk runs for a time and not for a count, so it is given more than it can send.
    pub fn publish_with_wrk(&mut self) -> Outcome<f64> {
        let (before, first) = (self.server.metric("cairn_log_size")?, self.held());
        let envelopes = self.corpus.signed(first..first + 3 * self.step);
        let bodies: Vec<_> = envelopes.iter().map(Envelope::to_json).collect();
        let (answered, seconds) = load::post(&self.server.address, &bodies)?;
        let ended = Instant::now();
        self.server.settle()?;
        let rate = answered / (seconds + ended.elapsed().as_secs_f64());
        assert!((self.server.metric("cairn_log_size")? - before) as f64 >= answered);
        // The next run starts past all of these, sent or not.
        self.names.extend(envelopes.iter().map(|envelope| envelope.record.name()));
        Ok(rate)
    }

    /// The paths of the first records.
    pub fn pages(&self, count: usize) -> Vec<String> {
        self.names.iter().take(count).map(|name| format!("/r/{name}")).collect()
    }

    pub fn read(&self, pages: usize) -> Outcome<Reads> {
        load::read(&self.server.address, &self.pages(pages), SECONDS)
    }

    /// The publishing outlasts the reading, or this fails.
    pub fn read_while_publishing(&mut self) -> Outcome<Reads> {
        let (pages, envelopes) = (self.pages(1_000), self.next(2 * self.step));
        let posts = Posts::new("/api/records", envelopes.iter().map(Envelope::to_json));
        let address = &*self.server.address;
        let reads = std::thread::scope(|scope| {
            let publisher = scope
                .spawn(|| posts.send(&[address], CONNECTIONS).map_err(|error| error.to_string()));
            let reads = load::read(address, &pages, SECONDS);
            let outlasted = !publisher.is_finished();
            publisher.join().expect("publishing does not panic")?;
            if outlasted {
                reads
            } else {
                Err("publishing ended first: give more --records".into())
            }
        });
        self.server.settle().and(reads)
    }

    /// `filter` is added to each query string.
    pub fn search(&self, filter: &str, seconds: u32) -> Outcome<Reads> {
        let path =
            |query: &String| format!("/api/records?limit=20&q={}{filter}", query.replace(' ', "+"));
        let paths: Vec<_> = self.corpus.queries().iter().map(path).collect();
        load::read(&self.server.address, &paths, seconds)
    }

    pub fn export(&self) -> Outcome<Cost> {
        let mut export = cairn(self.scratch);
        export.arg("export").arg("--data").arg(&self.server.data);
        cost(export.arg("--out").arg(self.scratch.join("export.jsonl")))
    }

    pub fn audit(&self) -> Outcome<Cost> {
        cost(cairn(self.scratch).arg("audit").arg(self.scratch.join("export.jsonl")))
    }

    /// From `kill -9` to a search's answer. The cost's memory is that of the server before.
    pub fn restart(&mut self, deleting: &[&str]) -> Outcome<Cost> {
        let (peak_mib, data) = (self.server.kill(), self.server.data.clone());
        deleting.iter().try_for_each(|derived| fs::remove_dir_all(data.join(derived)))?;
        let start = Instant::now();
        self.server = Server::start(data, &self.flags)?;
        self.server.settle()?;
        Ok(Cost { seconds: start.elapsed().as_secs_f64(), peak_mib })
    }

    /// The data folder's size over the records' own.
    pub fn overhead(&self) -> f64 {
        let files = walkdir::WalkDir::new(&self.server.data).into_iter().flatten();
        files.flat_map(|file| file.metadata()).map(|file| file.len()).sum::<u64>() as f64
            / self.record_bytes as f64
    }
}
