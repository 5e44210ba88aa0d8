//! The format's vectors. A name must never change, so no expected value here may either.

use std::fs;
use std::path::Path;

use cairn::identity::{Identity, Key};
use cairn::record::{Draft, DraftError, Kind, MAX_DRAFT_BYTES, Record, read_file};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

#[derive(Deserialize)]
struct Vectors<Accepted, Refused> {
    accepted: Vec<Accepted>,
    refused: Vec<Refused>,
}

#[derive(Deserialize)]
struct AcceptedDraft {
    case: String,
    draft: Draft,
    canonical: String,
    name: String,
    signature: String,
}

#[derive(Deserialize)]
struct RefusedDraft {
    case: String,
    draft: Draft,
    field: String,
}

#[derive(Deserialize)]
struct AcceptedFile {
    case: String,
    /// A file under `files/`, for a case that has no `text`.
    file: Option<String>,
    text: Option<String>,
    kind: Option<String>,
    title: String,
    notices: Vec<String>,
    canonical: String,
    name: String,
}

#[derive(Deserialize)]
struct RefusedFile {
    case: String,
    text: String,
    says: String,
}

fn read(path: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vectors");
    fs::read_to_string(folder.join(path)).unwrap()
}

fn parse<T: DeserializeOwned>(path: &str) -> T {
    serde_json::from_str(&read(path)).unwrap()
}

fn drafts() -> Vectors<AcceptedDraft, RefusedDraft> {
    parse("records.json")
}

fn files() -> Vectors<AcceptedFile, RefusedFile> {
    parse("files.json")
}

fn key_part(part: &str) -> String {
    parse::<Value>("records.json")["key"][part].as_str().unwrap().to_owned()
}

fn identity() -> Identity {
    Identity::from_seed(hex::FromHex::from_hex(key_part("seed")).unwrap())
}

/// The ways in which editors and operating systems save one text.
fn savings(text: &str) -> [String; 5] {
    let windows = text.replace('\n', "\r\n");
    let marked = |text: &str| format!("\u{feff}{text}");
    [text.into(), text.replace('\n', "\r"), marked(text), marked(&windows), windows]
}

fn refusal(bytes: &[u8]) -> String {
    match read_file(bytes, None) {
        Ok(file) => file.draft.normalise().unwrap_err().to_string(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn the_seed_gives_the_key() {
    let key = identity().key();
    assert_eq!(key.to_string(), key_part("did"));
    assert_eq!(key_part("public").parse::<Key>().unwrap(), key);
    assert_eq!(key_part("did").parse::<Key>().unwrap(), key);
}

#[test]
fn drafts_give_their_bytes_names_and_signatures() {
    let identity = identity();
    for AcceptedDraft { case, draft, canonical, name, signature } in drafts().accepted {
        let record = draft.normalise().expect(&case);
        assert_eq!(record.as_str(), canonical, "{case}");
        assert_eq!(record.name().to_string(), name, "{case}");
        assert_eq!(identity.sign(record.as_bytes()).to_string(), signature, "{case}");
        assert!(identity.key().signed(canonical.as_bytes(), &signature.parse().unwrap()), "{case}");
        assert_eq!(Record::parse(canonical.as_bytes()).unwrap(), record, "{case}");
    }
}

#[test]
fn refused_drafts_name_the_faulty_field() {
    for RefusedDraft { case, draft, field } in drafts().refused {
        let Err(DraftError::Invalid(errors)) = draft.normalise() else { panic!("{case}") };
        assert_eq!(errors.iter().map(|error| &error.field).collect::<Vec<_>>(), [&field], "{case}");
    }
}

#[test]
fn files_keep_their_names_however_they_are_saved() {
    for vector in files().accepted {
        let case = &vector.case;
        let text = vector.text.unwrap_or_else(|| read(&format!("files/{}", vector.file.unwrap())));
        let kind = vector.kind.map(|word| Kind::from_word(&word).unwrap());
        let endings = [text.trim_end_matches('\n').to_owned(), format!("{text}\n\n")];
        for saved in savings(&text).into_iter().chain(endings) {
            let file = read_file(saved.as_bytes(), kind).expect(case);
            let record = file.draft.normalise().expect(case);
            assert_eq!(record.title(), vector.title, "{case}");
            assert_eq!(record.as_str(), vector.canonical, "{case}");
            assert_eq!(record.name().to_string(), vector.name, "{case}");
            assert_eq!(file.notices, vector.notices, "{case}");
        }
    }
}

#[test]
fn refused_files_name_the_cause() {
    for RefusedFile { case, text, says } in files().refused {
        for saved in savings(&text) {
            let message = refusal(saved.as_bytes());
            assert!(message.contains(&says), "{case}: {message}");
        }
    }
}

#[test]
fn other_formats_and_encodings_are_refused_rather_than_misread() {
    assert!(refusal(b"%PDF-1.7\n%\xe2\xe3").starts_with("this is a PDF"));
    let utf16: Vec<u8> = "\u{feff}# T\nB".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(refusal(&utf16).starts_with("line 1 is not UTF-8"));
    assert!(refusal(b"# T\r\n\r\nCaf\xe9\r\n").starts_with("line 3 is not UTF-8"));
}

#[test]
fn files_past_a_limit_are_refused() {
    assert!(refusal(&vec![b'a'; MAX_DRAFT_BYTES + 1]).contains("over the limit"));
    assert!(
        refusal(format!("# T\n{}", "a".repeat(140_000)).as_bytes()).contains("limit is 131072")
    );
    let keys = format!("---\n{{{}}}\n---\nB", "title: a, tags: b, ".repeat(50_000));
    assert!(refusal(keys.as_bytes()).contains("over 256 keys"));
}
