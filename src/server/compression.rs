//! gzip for pages and feeds, if the client asks for it.

use std::io::Write;

use axum::body::Bytes;
use axum::http::header::{self, HeaderMap, HeaderValue};
use flate2::write::GzEncoder;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::wire::{Code, Problem};

const CACHE_BYTES: usize = 8 * 1024 * 1024;
/// Less fits in one packet anyway.
const LEAST_BYTES: u64 = 1_024;
/// Higher levels take several times as long, to save a few bytes in a hundred.
const LEVEL: u32 = 3;
/// A record's own bytes are left alone: they are small, and are fetched to be hashed.
const MEDIA_TYPES: [&str; 5] =
    ["text/html", "text/css", "application/atom+xml", "application/xml", "application/x-ndjson"];

/// Keeps recent results by the plain body's entity tag. That is its hash, so none can go stale.
pub struct Compressor(Cache<HeaderValue, Bytes, ByLength>);

#[derive(Clone)]
struct ByLength;

impl Weighter<HeaderValue, Bytes> for ByLength {
    fn weight(&self, _: &HeaderValue, compressed: &Bytes) -> u64 {
        compressed.len() as u64
    }
}

impl Compressor {
    pub fn new() -> Self {
        Self(Cache::with_weighter(CACHE_BYTES / 2_048, CACHE_BYTES as u64, ByLength))
    }

    pub async fn gzip(&self, tag: HeaderValue, plain: Bytes) -> Result<Bytes, Problem> {
        if let Some(known) = self.0.get(&tag) {
            return Ok(known);
        }
        let compress = move || {
            let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::new(LEVEL));
            encoder.write_all(&plain).and_then(|()| encoder.finish()).ok()
        };
        let compressed = tokio::task::spawn_blocking(compress).await.ok().flatten();
        let failed = || Problem::new(Code::Internal, "The reply could not be compressed.");
        let compressed = Bytes::from(compressed.ok_or_else(failed)?.into_boxed_slice());
        self.0.insert(tag, compressed.clone());
        Ok(compressed)
    }
}

/// Whether a reply with these headers is of a kind and a size that gains.
pub fn suits(reply: &HeaderMap, length: u64) -> bool {
    let media_type = reply.get(header::CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
    length >= LEAST_BYTES && MEDIA_TYPES.iter().any(|it| media_type.starts_with(it.as_bytes()))
}

pub fn is_accepted(request: &HeaderMap) -> bool {
    let lists = request.get_all(header::ACCEPT_ENCODING).iter().filter_map(|it| it.to_str().ok());
    lists.flat_map(|list| list.split(',')).any(|coding| {
        let mut parts = coding.split(';').map(str::trim);
        parts.next().is_some_and(|name| name.eq_ignore_ascii_case("gzip"))
            && !parts.any(|part| part.strip_prefix("q=").is_some_and(|q| q.parse() == Ok(0.0_f32)))
    })
}

/// A strong tag stands for exact bytes, and these are no longer the bytes that were hashed.
pub fn weaken(tag: &HeaderValue) -> HeaderValue {
    HeaderValue::from_bytes(&[b"W/", tag.as_bytes()].concat()).expect("it came from a header")
}
