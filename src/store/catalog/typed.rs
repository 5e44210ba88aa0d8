//! Cuts what someone typed or pasted into runs, and says how much each is likely to tell.
//!
//! A search box drops a paste's line breaks, so nothing here looks at lines.

use std::sync::LazyLock;

use regex::Regex;

/// A path or a frame names the libraries involved, but mostly says where, and not what.
const PLACE_WEIGHT: f32 = 0.25;
/// In more runs than this, quotes are a pasted message's and not the asker's.
const MOST_TYPED_RUNS: usize = 24;
/// A path among fewer runs is what is being asked about.
const FEWEST_TRACE_RUNS: usize = 8;

/// Between white space, the punctuation of JSON, and line breaks that a log has escaped.
static SEPARATOR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?:[\s"“”,{}\[\]]|\\[nt])+"#).expect("a fixed pattern"));

/// Two slashes, or a source file with its folder or its line. `node.js` alone is a word.
static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    let file = r"\.(?:py|[cm]?js|ts|java|kt|scala|rb|go|rs|cs|php|exs?|erl|jar)";
    Regex::new(&format!(r"[/\\].*[/\\]|[/\\].*{file}$|{file}:\d")).expect("a fixed pattern")
});

pub struct Run<'a> {
    pub text: &'a str,
    pub weight: f32,
    /// It is all that stood between a pair of the asker's quotes.
    pub is_quoted: bool,
}

pub struct Typed<'a> {
    pub runs: Vec<Run<'a>>,
    pub is_trace: bool,
}

impl<'a> Typed<'a> {
    pub fn read(text: &'a str) -> Self {
        let mut runs = unquoted(text);
        let is_trace = runs.len() >= FEWEST_TRACE_RUNS && is_from_a_machine(&runs);
        if !is_trace && runs.len() <= MOST_TYPED_RUNS {
            runs = with_quotes(text);
        }
        Self { runs, is_trace }
    }
}

impl Run<'_> {
    pub fn is_place(&self) -> bool {
        self.weight == PLACE_WEIGHT
    }
}

/// It has frames, or is largely ids, times and settings. A question may name one path.
fn is_from_a_machine(runs: &[Run]) -> bool {
    let is_data =
        |run: &&Run| run.text.contains(|it: char| it.is_ascii_digit() || "=_:".contains(it));
    runs.iter().filter(|run| run.is_place()).count() > 1
        || runs.iter().filter(is_data).count() * 3 > runs.len()
}

fn with_quotes(text: &str) -> Vec<Run<'_>> {
    let parts: Vec<&str> = text.split(['"', '“', '”']).collect();
    let runs = parts.iter().enumerate().flat_map(|(position, part)| {
        match position % 2 == 1 && position + 1 < parts.len() {
            true => vec![Run { text: part, weight: 1.0, is_quoted: true }],
            false => unquoted(part),
        }
    });
    runs.collect()
}

fn unquoted(text: &str) -> Vec<Run<'_>> {
    let (mut runs, mut before) = (Vec::new(), "");
    for text in SEPARATOR.split(text).filter(|run| !run.is_empty()) {
        let is_frame = before == "at" && text.trim_end_matches('.').contains('.');
        let is_function =
            before == "in" && matches!(&runs[..], [.., line, _] if Run::is_place(line));
        let is_line = before == "line" && is_number(text);
        let is_place = is_frame || is_function || is_line || PLACE.is_match(text);
        runs.push(Run {
            text,
            weight: if is_place { PLACE_WEIGHT } else { 1.0 },
            is_quoted: false,
        });
        before = text;
    }
    runs
}

pub fn is_number(text: &str) -> bool {
    !text.contains(char::is_alphabetic)
}
