use cairn::log::{Checkpoint, Entry, InclusionProof, LogKey};
use cairn::record::Name;
use serde_json::Value;
use ureq::http::{HeaderMap, Request};

use super::{PATIENCE, assert_contains, assert_lacks, eventually};

/// A client of one server. It follows no redirect and opens a connection for each request.
#[derive(Clone)]
pub struct Http {
    /// Such as `http://127.0.0.1:40123`.
    pub url: String,
    headers: Vec<(String, String)>,
    agent: ureq::Agent,
}

impl Http {
    pub fn new(url: &str) -> Self {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(0)
            // Unoptimised, clearing the default buffer costs more than most requests do.
            .input_buffer_size(8 * 1024)
            .proxy(None)
            .accept_encoding("identity")
            .timeout_global(Some(PATIENCE));
        Self { url: url.to_owned(), headers: Vec::new(), agent: config.build().new_agent() }
    }

    /// Such as `127.0.0.1:40123`.
    pub fn address(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    /// A client that also sends this header.
    #[must_use]
    pub fn header(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name.to_owned(), value.to_owned()));
        client
    }

    /// For a server that may be down.
    pub fn attempt(&self, method: &str, path: &str, body: &[u8]) -> Result<Reply, ureq::Error> {
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let response = match method {
            "POST" | "PUT" => self.agent.run(request.body(body)?)?,
            _ => self.agent.run(request.body(())?)?,
        };
        let (head, body) = response.into_parts();
        let bytes = body.into_with_config().limit(u64::MAX).read_to_vec()?;
        let text = String::from_utf8_lossy(&bytes).into_owned();
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, bytes, text })
    }

    #[track_caller]
    pub fn request(&self, method: &str, path: &str, body: &[u8]) -> Reply {
        match self.attempt(method, path, body) {
            Ok(reply) => reply,
            Err(error) => panic!("{method} {path:.200}: {error}"),
        }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.request("GET", path, &[])
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: impl AsRef<[u8]>) -> Reply {
        self.request("POST", path, body.as_ref())
    }

    #[track_caller]
    pub fn post_json(&self, path: &str, body: &Value) -> Reply {
        self.header("Content-Type", "application/json").post(path, body.to_string())
    }

    #[track_caller]
    pub fn post_form(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        let body =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        self.header("Content-Type", "application/x-www-form-urlencoded").post(path, body)
    }

    #[track_caller]
    pub fn log_key(&self) -> LogKey {
        self.get("/log/key").expect(200).text.trim().parse().unwrap()
    }

    /// The latest checkpoint, with its signature checked.
    #[track_caller]
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint::open(&self.get("/log/checkpoint").expect(200).text, &self.log_key()).unwrap()
    }

    /// How many entries the log has.
    #[track_caller]
    pub fn size(&self) -> u64 {
        self.checkpoint().size()
    }

    /// Waits until `/healthz` has this status.
    #[track_caller]
    pub fn await_health(&self, status: u16) -> Reply {
        let mut reply = None;
        eventually(&format!("/healthz answers {status}"), || {
            reply.insert(self.get("/healthz")).status == status
        });
        reply.unwrap()
    }

    /// Waits until the server is holding a reader's request for the next entry.
    #[track_caller]
    pub fn await_long_poll(&self) {
        eventually("a reader is waiting", || {
            self.get("/metrics").text.contains("\ncairn_long_polls 1\n")
        });
    }

    /// Does something that must not add an entry.
    #[track_caller]
    pub fn storing_nothing<T>(&self, act: impl FnOnce() -> T) -> T {
        let (before, result) = (self.size(), act());
        assert_eq!(self.size(), before, "the log grew");
        result
    }

    /// What `/api/records/{name}` says of a record.
    #[track_caller]
    pub fn about(&self, name: Name) -> Value {
        self.get(&format!("/api/records/{name}")).expect(200).json()
    }

    /// A record's page.
    #[track_caller]
    pub fn page(&self, name: Name) -> Reply {
        self.get(&format!("/r/{name}")).expect(200)
    }

    /// Checks that the log still proves this receipt.
    #[track_caller]
    pub fn proves(&self, receipt: &Entry) {
        let proof = self.get(&format!("/log/proof/{}", receipt.index)).expect(200);
        InclusionProof::open(&proof.text, &self.log_key(), receipt).unwrap();
    }

    /// Every line of the feed.
    #[track_caller]
    pub fn feed(&self) -> Vec<Value> {
        let mut lines = Vec::new();
        loop {
            let page = self.get(&format!("/api/entries?from={}", lines.len())).expect(200).lines();
            if page.is_empty() {
                return lines;
            }
            lines.extend(page);
        }
    }

    /// The titles that `/api/records?{query}` lists, in order.
    #[track_caller]
    pub fn titles(&self, query: &str) -> Vec<String> {
        let mut reply = None;
        // On a slow machine, rebuilding a large catalog takes longer than a search will wait.
        super::eventually("the catalog has caught up", || {
            !reply
                .insert(self.get(&format!("/api/records?{query}")))
                .text
                .contains("is catching up")
        });
        let listing = reply.unwrap().expect(200).json();
        let results = listing["results"].as_array().unwrap();
        results.iter().map(|result| result["title"].as_str().unwrap().to_owned()).collect()
    }
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
    pub text: String,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn location(&self) -> &str {
        self.header("Location").expect("a Location header")
    }

    pub fn replayed(&self) -> bool {
        self.header("Idempotent-Replayed") == Some("true")
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.bytes).expect(&self.text)
    }

    /// The body as JSON Lines.
    pub fn lines(&self) -> Vec<Value> {
        self.text.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    }

    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{:.6000}", self.text);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert_contains(&self.text, words);
        self
    }

    #[track_caller]
    pub fn lacks(self, words: &str) -> Self {
        assert_lacks(&self.text, words);
        self
    }

    /// The receipt in a 201.
    #[track_caller]
    pub fn receipt(&self) -> Entry {
        assert_eq!(self.status, 201, "{}", self.text);
        serde_json::from_slice(&self.bytes).unwrap()
    }

    /// The reply is an RFC 9457 problem with this status and code.
    #[track_caller]
    pub fn problem(self, status: u16, code: &str) -> Self {
        assert_eq!(self.status, status, "{:.6000}", self.text);
        assert_eq!(self.header("Content-Type"), Some("application/problem+json"));
        let problem = self.json();
        let kind = problem["type"].as_str().unwrap();
        assert!(kind.ends_with(&format!("/problems/{code}")), "expected {code}: {problem}");
        assert_eq!(problem["status"], status);
        self
    }
}
