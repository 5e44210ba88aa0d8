//! `cairn mcp`: the tools on standard input and output. The key stays in this process, and a record
//! reaches the model only once it has been verified here.

mod drafts;
mod reading;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use self::reading::Sources;
use super::trial::{Database, SchemaRunner, plan};
use super::{Failure, Options, advice};
use crate::client::{self, Client, Receipt};
use crate::identity::Key;
use crate::record::similarity::nearly_repeats;
use crate::record::{Kind, Name, Record};
use crate::tools::{
    Drafted, Get, Hits, PublishDraft, Published, Reading, Refusal, ReviewSchema, Reviewed, RunPlan,
    RunTrial, Search, Subject, Toolbox, Tried, TriedLive, WriteDraft,
};
use crate::trial::live::Plan;
use crate::wire::Envelope;

#[derive(clap::Args)]
pub struct Args {
    /// Offer no tool that publishes, and never read the key
    #[arg(long)]
    read_only: bool,
    /// Search and read this commons too. It gets no token, and nothing is published to it
    #[arg(long, value_name = "URL")]
    also: Option<String>,
    /// Write lessons into this folder as Markdown, for a pull request, and publish nothing
    #[arg(long, value_name = "DIR", conflicts_with = "read_only")]
    drafts: Option<PathBuf>,
    /// Offer a tool that runs this live trial. The plan is read once, now, so a model cannot change it
    #[arg(long, value_name = "FILE", conflicts_with = "read_only")]
    plan: Option<PathBuf>,
    /// Let that plan name services on other machines
    #[arg(long, requires = "plan")]
    allow_remote: bool,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let Args { read_only, also, drafts, plan, allow_remote, database, options } = args;
    let plan = plan.map(|path| plan::read(&path, allow_remote).map(Mutex::new)).transpose()?;
    if let Some(file) = drafts.as_ref().filter(|path| path.exists() && !path.is_dir()) {
        return Err(Failure::usage("--drafts needs a folder").about(file.display()));
    }
    let (client, sources) = (options.client()?, Sources::new(&options, also.as_deref())?);
    let backend = Arc::new(Backend { client, sources, drafts, database, plan, options });
    let tools = Toolbox::new()
        .with(|backend, call| blocking(backend, call, Backend::search))
        .with(|backend, call| blocking(backend, call, Backend::get))
        .with(|backend, call| blocking(backend, call, Backend::review))
        .with(|backend, call| blocking(backend, call, Backend::trial));
    let tools = match backend.drafts {
        Some(_) => tools.with(|backend, call| blocking(backend, call, Backend::write_draft)),
        None => tools.with(|backend, call| blocking(backend, call, Backend::publish)),
    };
    let tools = match backend.plan {
        Some(_) => tools.with(|backend, call| blocking(backend, call, Backend::trial_plan)),
        None => tools,
    };
    let server = Arc::new(if read_only { tools.read_only() } else { tools }).server(backend);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        match server.serve(rmcp::transport::stdio()).await {
            Ok(session) => session.waiting().await.map(drop).map_err(Failure::refused),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(Failure::refused(error)),
        }
    })
}

async fn blocking<T: Send + 'static, Output: Send + 'static>(
    backend: Arc<Backend>,
    call: T,
    work: fn(&Backend, T) -> Result<Output, Refusal>,
) -> Result<Output, Refusal> {
    tokio::task::spawn_blocking(move || work(&backend, call)).await.map_err(Refusal::new)?
}

/// Does the work of each tool.
struct Backend {
    /// The commons that is published to.
    client: Client,
    sources: Sources,
    drafts: Option<PathBuf>,
    database: Database,
    /// Locked while it runs, since two trials would share its services.
    plan: Option<Mutex<Arc<Plan>>>,
    options: Options,
}

impl Backend {
    fn search(&self, search: Search) -> Result<Hits, Refusal> {
        self.sources.search(&search)
    }

    fn get(&self, get: Get) -> Result<Reading, Refusal> {
        self.sources.get(&get)
    }

    fn review(&self, review: ReviewSchema) -> Result<Reviewed, Refusal> {
        Ok(Reviewed::of(&self.schema(review.subject()?)?)?)
    }

    fn trial(&self, call: RunTrial) -> Result<Tried, Refusal> {
        let schema = self.schema(call.subject()?)?;
        let report = SchemaRunner::new(&self.database)
            .run(&schema, &AtomicBool::new(false))
            .map_err(Refusal::quoting)?;
        Ok(Tried::new(schema.name(), &report))
    }

    fn trial_plan(&self, _: RunPlan) -> Result<TriedLive, Refusal> {
        let plan = self.plan.as_ref().ok_or(Refusal::new("no plan was given"))?.lock();
        let report = plan::run(&plan, None, &self.options, &AtomicBool::new(false));
        Ok(TriedLive::from(&report.map_err(Refusal::quoting)?))
    }

    fn publish(&self, mut publish: PublishDraft) -> Result<Published, Refusal> {
        publish.record = publish.record.complete_names(|digits| self.client.resolve(digits))?;
        let (is_distinct, (record, idempotency_key)) = (publish.distinct, publish.check()?);
        // Read at each call, so that a key can be made without restarting the model's host.
        let identity = self.options.identity()?;
        let (record, no_retries) =
            (self.client.restate(record, identity.key())?, self.client.clone().with_retries(0));
        if !is_distinct
            && let Some(earlier) = own_lesson_repeated_by(&record, identity.key(), &no_retries)
        {
            return Err(Refusal::new(format_args!(
                "Nothing was published: this nearly repeats {earlier}, which you have published. If \
                 this is a retry, you are done. To replace that lesson, add \
                 \"supersedes\": [\"{earlier}\"] to the record. If this is another lesson, call \
                 again with \"distinct\": true."
            )));
        }
        let mut warnings = advice::missing_links(record.links(), &no_retries);
        let envelope = Envelope { idempotency_key, ..Envelope::sign(record, &identity) };
        match self.client.publish_envelope(envelope, Some(&identity)) {
            Ok(receipt) => {
                let unlisted = advice::unlisted(&[(0, receipt.clone())], &no_retries);
                warnings.extend(unlisted.into_iter().map(|(_, why)| why));
                let Receipt { entry, replayed } = receipt;
                if replayed {
                    warnings.extend(advice::on_replay(entry.name, entry.signer, &no_retries));
                }
                let mut published = Published::new(self.client.server(), entry, replayed);
                published.warnings = warnings;
                Ok(published)
            }
            Err(error @ client::Error::Unreachable { .. }) => Err(Refusal::new(format_args!(
                "{error}\nThe signed record waits in the outbox. Repeat this very call later."
            ))),
            Err(error) => Err(error.into()),
        }
    }

    fn write_draft(&self, mut call: WriteDraft) -> Result<Drafted, Refusal> {
        let folder = self.drafts.as_ref().ok_or(Refusal::new("no folder was given"))?;
        call.record = call.record.complete_names(|digits| self.client.resolve(digits))?;
        let lesson = call.check()?;
        let (file, replayed) = drafts::write(folder, &lesson).map_err(Refusal::new)?;
        Ok(Drafted {
            file: file.display().to_string(),
            name: lesson.name(),
            published: false,
            replayed,
            warnings: advice::missing_links(lesson.links(), &self.client.clone().with_retries(0)),
        })
    }

    fn schema(&self, subject: Subject) -> Result<Record, Refusal> {
        match subject {
            Subject::Drafted(record) => Ok(record),
            Subject::Published(name) => self.sources.record(&name),
        }
    }
}

/// A current lesson by the same author that `record` nearly repeats and does not supersede. Returns
/// `None` if the commons cannot be reached, so that the record still goes to the outbox.
fn own_lesson_repeated_by(record: &Record, signer: Key, client: &Client) -> Option<Name> {
    if !record.kind().is_some_and(Kind::is_lesson) {
        return None;
    }
    let preview = client.preview(record, signer).ok().filter(|preview| !preview.published)?;
    let profiles = client.list([("signer", &*signer.to_string()), ("kind", "profile")]).ok()?;
    let mut publishers = profiles.results.iter().map(|found| &found.brief.backing.publisher);
    let author = publishers.find(|it| it.key == signer).and_then(|it| it.delegate_of);
    let own =
        preview.similar.iter().filter(|it| it.backing.author().key == author.unwrap_or(signer));
    own.map(|brief| brief.name).find(|name| {
        record.names("supersedes").all(|superseded| superseded != *name)
            && client.get(*name).is_ok_and(|earlier| nearly_repeats(record, earlier.record()))
    })
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self::new(failure)
    }
}

impl From<client::Error> for Refusal {
    fn from(error: client::Error) -> Self {
        match error {
            client::Error::Refused(problem) => problem.into(),
            other => Failure::from(other).into(),
        }
    }
}
