//! The format's manual agrees with the code. Its examples were computed with Python and OpenSSL.

use itertools::Itertools;

use crate::identity::Identity;
use crate::log::{LogKey, LogSigner};
use crate::record::Kind;
use crate::record::field::Type;
use crate::store::journal::files::line;

const MANUAL: &str = include_str!("../../../docs/format.md");

#[test]
fn the_examples_are_what_cairn_writes() {
    let example = MANUAL.split_inclusive('\n').find(|line| line.starts_with(r#"{"crc""#)).unwrap();
    let (line, mut written) = (line::decode(example.as_bytes()).unwrap().line, Vec::new());
    line::encode(&line, 0, &mut written);
    assert_eq!(written, example.as_bytes());

    let identity = Identity::from_seed([0; 32]);
    let log_key = LogKey::new("example.com/log".into(), identity.key()).unwrap();
    let checkpoint = LogSigner::new(log_key.clone(), identity).unwrap().sign(1, line.entry.leaf());
    for block in [&line.entry.to_json(), &log_key.to_string(), checkpoint.as_str().trim_end()] {
        assert!(MANUAL.contains(&format!("\n{block}\n```")), "{block}");
    }
}

#[test]
fn every_field_and_choice_is_listed() {
    for field in Kind::ALL.iter().flat_map(|kind| kind.fields()) {
        let bold = if field.required { "**" } else { "" };
        let name = format!("{bold}`{}`{bold}", field.name);
        let choices = match field.holds {
            Type::Choice(choices) => choices.iter().map(|(word, _)| word).join(", "),
            _ => String::new(),
        };
        let lists_it = |line: &str| line.contains(&name) && line.contains(&choices);
        assert!(MANUAL.lines().any(lists_it), "{name} {choices}");
    }
}
