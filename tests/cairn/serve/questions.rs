//! Whether a reader's own words find the lesson. tests/fixtures/questions says how the set was made.

use serde::Deserialize;

use crate::library::read_library;
use crate::support::*;

#[derive(Deserialize)]
struct Question {
    query: String,
    expected: Vec<String>,
}

const QUESTIONS: &str = include_str!("../../fixtures/questions/questions.jsonl");
const TRACES: &str = include_str!("../../fixtures/questions/traces.jsonl");
const FURTHER: &str = include_str!("../../fixtures/questions/further.jsonl");
const UNSEEN: &str = include_str!("../../fixtures/questions/unseen.jsonl");

/// `CAIRN_TEST_AMONG` names a folder of other postmortems to hide the library in.
#[test]
fn nine_questions_in_ten_find_their_lesson_in_the_top_three() {
    let (server, library) = (Server::with(&["--demo", "--rate-limit", "off"]), read_library());
    if let Ok(folder) = std::env::var("CAIRN_TEST_AMONG") {
        let cli = Cli::new();
        cli.run(&["id", "new", "--name", "Others"]).expect(0);
        println!("{}", cli.run(&["publish", &folder, "--server", &server.url]).stderr);
    }
    let is_found = |line: &&str| {
        let Question { query, expected } = serde_json::from_str(line).unwrap();
        let words: String = url::form_urlencoded::byte_serialize(query.as_bytes()).collect();
        let page = server.get(&format!("/api/records?limit=3&q={words}")).expect(200).json();
        let results = page["results"].as_array().unwrap().iter();
        let mut lessons = results.filter_map(|found| library.get(found["name"].as_str()?));
        let is_found = lessons.any(|lesson| expected.contains(&lesson.file));
        if !is_found || page["nothing_close"] == true {
            let verdict = if is_found { "found, but not as close" } else { "missed" };
            println!("{verdict}: {}", query.lines().next().unwrap());
        }
        is_found
    };
    let [questions, traces, further, unseen] =
        [QUESTIONS, TRACES, FURTHER, UNSEEN].map(|set| set.lines().filter(is_found).count());
    println!("found for {questions} of 40 questions and {traces} of 10 traces");
    println!("and for {further} of 50 further questions and {unseen} of 50 unseen ones");
    assert!(questions + traces >= 45);
}
