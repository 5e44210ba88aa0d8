//! What must hold of any bytes given as a draft.

use crate::record::{Draft, FileDraft, Record, read_file};

pub fn check_json(bytes: &[u8]) {
    if let Ok(record) = Record::parse(bytes) {
        assert_eq!(record.as_bytes(), bytes);
        assert_canonical(&record);
    }
    if let Ok(draft) = serde_json::from_slice(bytes) {
        check_draft(&draft);
    }
}

pub fn check_file(bytes: &[u8]) {
    let read = |bytes: &[u8]| read_file(bytes, None).ok();
    let file: Option<FileDraft> = read(bytes);
    if let Ok(text) = str::from_utf8(bytes)
        && !text.contains('\r')
    {
        let saved_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(read(saved_on_windows.as_bytes()), file);
    }
    if let Some(file) = file {
        assert!(file.notices.iter().all(|notice| !notice.contains(char::is_control)));
        check_draft(&file.draft);
    }
}

fn check_draft(draft: &Draft) {
    let record = match draft.normalise() {
        Ok(record) => record,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    assert_canonical(&record);
    assert_eq!(Record::parse(record.as_bytes()).unwrap(), record);
    assert_eq!(Draft::from(&record).normalise().unwrap(), record, "normalising is idempotent");
    let file = read_file(record.to_markdown().as_bytes(), None).unwrap();
    assert_eq!(file.draft.normalise().unwrap(), record, "Markdown round-trips");
}

fn assert_canonical(record: &Record) {
    let json: serde_json::Value = serde_json::from_str(record.as_str()).unwrap();
    assert_eq!(serde_json_canonicalizer::to_string(&json).unwrap(), record.as_str());
}
