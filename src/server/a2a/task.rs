//! Entries as tasks.

use a2a::{A2AError, Artifact, Part, Task, TaskState, TaskStatus};

use super::Door;
use crate::log::Entry;

/// Everything in it comes from the entry, so not even a replay is told apart.
pub fn of(door: &Door, entry: &Entry) -> Task {
    // As text, since a protobuf client would turn the index into a float, and these exact bytes
    // are the leaf in the log.
    let receipt = Part::text(entry.to_json()).with_media_type("application/json");
    let page = Part::url(format!("{}/r/{}", door.base, entry.name)).with_media_type("text/html");
    Task {
        id: entry.index.to_string(),
        context_id: entry.name.to_string(),
        status: TaskStatus {
            state: TaskState::Completed,
            message: None,
            timestamp: entry.time.to_string().parse().ok(),
        },
        artifacts: Some(vec![Artifact {
            artifact_id: "receipt".into(),
            name: Some("receipt".into()),
            description: Some("The entry in the log, and the record's page.".into()),
            parts: vec![receipt, page],
            metadata: None,
            extensions: None,
        }]),
        history: None,
        metadata: None,
    }
}

pub async fn find(door: &Door, id: &str) -> Result<Task, A2AError> {
    let index = id.parse().ok().filter(|index| *index < door.commons.size());
    let index = index.ok_or_else(|| {
        A2AError::new(a2a::error_code::TASK_NOT_FOUND, "No entry of the log has that index.")
    })?;
    Ok(of(door, &door.commons.blocking(move |commons| commons.entry(index)).await?))
}
