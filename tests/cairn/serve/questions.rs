//! Whether a reader's own words find the lesson. tests/fixtures/questions says how the sets were made.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::json;

use crate::doors::mcp::{Mcp, over_http};
use crate::library::{Lesson, read_library};
use crate::support::*;

#[derive(Deserialize)]
struct Question {
    query: String,
    expected: Vec<String>,
}

/// Each set, with how many of its queries must have a fitting lesson in the top three, and how many
/// must be answered: found and not told that nothing is close or, if no lesson fits, close to none.
/// Any edit to the library shifts the words' rarities, so each floor is about two below its score.
const FLOORS: [(&str, usize, usize); 8] = [
    ("questions", 34, 34),
    ("traces", 8, 8),
    ("further", 43, 39),
    ("unseen", 46, 44),
    ("tasks", 27, 27),
    ("tasks-unseen", 33, 29),
    ("unrelated", 0, 14),
    ("unrelated-unseen", 0, 17),
];

fn questions(set: &str) -> Vec<Question> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/questions");
    let lines = std::fs::read_to_string(folder.join(format!("{set}.jsonl"))).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Whether it is found, and whether it is answered.
fn ask(server: &Server, library: &BTreeMap<String, Lesson>, question: &Question) -> (bool, bool) {
    let words: String = url::form_urlencoded::byte_serialize(question.query.as_bytes()).collect();
    let page = server.get(&format!("/api/records?limit=3&q={words}")).expect(200).json();
    let results = page["results"].as_array().unwrap().iter();
    let mut lessons = results.filter_map(|it| Some((library.get(it["name"].as_str()?)?, it)));
    if question.expected.is_empty() {
        return (false, lessons.all(|(_, found)| found["close"] == false));
    }
    let is_found = lessons.any(|(lesson, _)| question.expected.contains(&lesson.file));
    (is_found, is_found && page["nothing_close"] == false)
}

/// `CAIRN_TEST_AMONG` names a folder of other postmortems to hide the library in.
#[test]
fn questions_and_tasks_find_their_lesson_in_the_top_three() {
    let (server, library) = (Server::with(&["--demo", "--rate-limit", "off"]), read_library());
    if let Ok(folder) = std::env::var("CAIRN_TEST_AMONG") {
        let cli = Cli::new();
        cli.run(&["id", "new", "--name", "Others"]).expect(0);
        println!("{}", cli.run(&["publish", &folder, "--server", &server.url]).stderr);
    }
    let mut short = Vec::new();
    for (set, least_found, least_answered) in FLOORS {
        let (questions, mut found, mut answered) = (questions(set), 0, 0);
        for question in &questions {
            let (is_found, is_answered) = ask(&server, &library, question);
            found += usize::from(is_found);
            answered += usize::from(is_answered);
            // Whoever tunes the search must not learn which of the unseen ones fail.
            if !is_answered && !set.ends_with("unseen") {
                println!("  not answered: {}", question.query.lines().next().unwrap());
            }
        }
        println!("{set}: {found} found and {answered} answered, of {}", questions.len());
        short.extend((found < least_found || answered < least_answered).then_some(set));
    }
    assert!(short.is_empty(), "below their floors: {short:?}");
    the_tools_results_are_mostly_titles_and_snippets(&server);
}

fn the_tools_results_are_mostly_titles_and_snippets(server: &Server) {
    let (mut mcp, mut worded, mut all) = (over_http(server), 0, 0);
    for Question { query, .. } in questions("tasks") {
        let page = mcp.call("search", json!({"query": query}));
        let hits = page["results"].as_array().unwrap().iter();
        let texts = hits.flat_map(|hit| [&hit["title"], &hit["snippet"]]);
        worded += texts.map(|text| text.as_str().unwrap().chars().count()).sum::<usize>();
        all += page.to_string().chars().count();
    }
    println!("titles and snippets are {worded} of the tool's {all} characters");
    assert!(2 * worded > all);
}
