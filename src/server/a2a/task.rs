//! Entries as tasks.

use a2a::{
    A2AError, Artifact, ListTasksRequest, ListTasksResponse, Part, Task, TaskState, TaskStatus,
};

use crate::commons::Commons;
use crate::log::Entry;
use crate::server::tools::Door;
use crate::wire::Problem;

const DEFAULT_PAGE: i32 = 50;
const MAX_PAGE: i32 = 100;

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

/// The newest first. A page's token is the index before which it starts.
pub async fn list(door: &Door, wanted: ListTasksRequest) -> Result<ListTasksResponse, A2AError> {
    let page_size = wanted.page_size.unwrap_or(DEFAULT_PAGE);
    if !(1..=MAX_PAGE).contains(&page_size) {
        return Err(A2AError::invalid_params(format!("pageSize: give 1 to {MAX_PAGE}.")));
    }
    let token = wanted.page_token.as_deref().filter(|token| !token.is_empty());
    let before: u64 = token.map_or(Ok(u64::MAX), str::parse).map_err(|_| {
        A2AError::invalid_params("pageToken: give the nextPageToken of the page before.")
    })?;
    let with_artifacts = wanted.include_artifacts == Some(true);
    let read = move |commons: &Commons| {
        let (total, indexes) = matching(commons, &wanted, before, page_size as usize + 1)?;
        Ok((total, indexes.into_iter().map(|it| commons.entry(it)).collect::<Result<Vec<_>, _>>()?))
    };
    let (total, mut entries) = door.commons.read(read).await?;
    let beyond = entries.split_off(entries.len().min(page_size as usize));
    let task = |entry| {
        let task = of(door, entry);
        Task { artifacts: task.artifacts.clone().filter(|_| with_artifacts), ..task }
    };
    Ok(ListTasksResponse {
        tasks: entries.iter().map(task).collect(),
        next_page_token: beyond.first().map_or_else(String::new, |it| (it.index + 1).to_string()),
        page_size,
        total_size: total.try_into().unwrap_or(i32::MAX),
    })
}

/// How many entries match, and the indexes of the latest that come before an index.
fn matching(
    commons: &Commons,
    wanted: &ListTasksRequest,
    before: u64,
    most: usize,
) -> Result<(u64, Vec<u64>), Problem> {
    if !matches!(wanted.status, None | Some(TaskState::Completed | TaskState::Unspecified)) {
        return Ok((0, Vec::new()));
    }
    let (mut start, size) = (0, commons.size());
    if let Some(after) = wanted.status_timestamp_after {
        // Times never go back in a log.
        let mut end = size;
        while start < end {
            let middle = start.midpoint(end);
            let is_earlier = commons.entry(middle)?.time.unix() * 1_000 < after.timestamp_millis();
            (start, end) = if is_earlier { (middle + 1, end) } else { (start, middle) };
        }
    }
    let Some(context) = wanted.context_id.as_deref().filter(|id| !id.is_empty()) else {
        return Ok((size - start, (start..size.min(before)).rev().take(most).collect()));
    };
    let latest = |name| commons.entries_of(name, start, before.min(size), most);
    context.parse().map_or(Ok((0, Vec::new())), latest)
}
