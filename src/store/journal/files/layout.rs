//! Where in a segment's bytes each entry's line is.
//!
//! In a sound segment, counting line feeds tells. Damage can add or remove some, and that must not
//! cost the lines after it, so then each whole line is placed by the index that it holds.

use std::ops::Range;

use super::line;

/// Far more than fit in a segment. It bounds what a line with a wild index can make us allocate.
pub const MAX_LINES: u64 = 1 << 22;

/// A segment is closed at a few tens of megabytes, so its offsets fit in 32 bits.
pub type Span = Range<u32>;

pub fn bytes_at<'a>(bytes: &'a [u8], span: &Span) -> &'a [u8] {
    bytes.get(span.start as usize..span.end as usize).unwrap_or_default()
}

/// Adds the lines that end in `bytes`, which are at `offset` in their file.
pub fn add_by_line_feeds(spans: &mut Vec<Span>, bytes: &[u8], offset: u64) {
    let ends = memchr::memchr_iter(b'\n', bytes).map(|at| offset + at as u64 + 1);
    for end in ends.map_while(|end| u32::try_from(end).ok()) {
        spans.push(spans.last().map_or(0, |before| before.end)..end);
    }
}

/// The spans of up to `count` entries from `first`, in order. An entry with no whole line gets its
/// share of what lies between its neighbours, which may be nothing.
pub fn by_index(bytes: &[u8], first: u64, count: u64) -> Vec<Span> {
    let (count, mut spans, mut taken) = (count.min(MAX_LINES) as usize, Vec::new(), 0);
    for (decoded, whole) in line::whole_in(bytes) {
        let place = decoded.line.entry.index.checked_sub(first).map(|place| place as usize);
        let Some(place) = place.filter(|place| (spans.len()..count).contains(place)) else {
            continue;
        };
        spans.extend(share(bytes, taken..whole.start, place - spans.len()));
        spans.push(whole.start as u32..whole.end as u32);
        taken = whole.end;
    }
    let damaged = line::split(&bytes[taken..]).count().min(count - spans.len());
    spans.extend(share(bytes, taken..bytes.len(), damaged));
    spans
}

/// A line of the gap for each of `count` entries, and the rest of it for the last.
fn share(bytes: &[u8], gap: Range<usize>, count: usize) -> Vec<Span> {
    let (mut lengths, mut start) = (line::split(&bytes[gap.clone()]).map(<[u8]>::len), gap.start);
    let next = |number| {
        let end = if number == count { gap.end } else { start + lengths.next().unwrap_or(0) };
        std::mem::replace(&mut start, end) as u32..end as u32
    };
    (1..=count).map(next).collect()
}
