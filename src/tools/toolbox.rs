//! An MCP server over a set of tools.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rmcp::handler::server::common::{schema_for_output, schema_for_type};
use rmcp::model::{
    self, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    JsonObject, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Serialize;

use super::{Effect, Notice, Tool, schemas};
use crate::record::visible::visible;
use crate::wire::{Code, Problem};

/// Why a call failed. It is a result and not a protocol error, so that the model can mend its call.
pub struct Refusal(String);

impl Refusal {
    pub fn new(why: impl ToString) -> Self {
        Self(why.to_string())
    }

    /// A refusal whose reason may quote a record, and so starts with the notice about untrusted
    /// text.
    pub fn quoting(why: impl ToString) -> Self {
        Self(format!("{}\n{}", Notice::TEXT, visible(&why.to_string())))
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        #[derive(Serialize)]
        struct Explained {
            #[serde(flatten)]
            problem: Problem,
            #[serde(skip_serializing_if = "Option::is_none")]
            remedy: Option<&'static str>,
        }

        // The remedies for these two are about envelopes and addresses, not arguments.
        let code = problem.code().filter(|code| !matches!(code, Code::Malformed | Code::NotFound));
        let explained = Explained { remedy: code.map(Code::remedy), problem };
        Self(serde_json::to_string(&explained).expect("a problem is plain data"))
    }
}

type Call<B> =
    dyn Fn(B, JsonObject) -> BoxFuture<'static, Result<CallToolResult, Refusal>> + Send + Sync;

/// A set of tools. Each call is given a backend of type `B` to do its work.
pub struct Toolbox<B>(Vec<(model::Tool, Box<Call<B>>)>);

impl<B: Clone + Send + Sync + 'static> Toolbox<B> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    #[must_use]
    pub fn with<T, F, E>(mut self, work: impl Fn(B, T) -> F + Send + Sync + Copy + 'static) -> Self
    where
        T: Tool,
        F: Future<Output = Result<T::Output, E>> + Send,
        E: Into<Refusal>,
    {
        let call = move |backend, arguments: JsonObject| {
            async move {
                let arguments = serde_json::from_value(arguments.into()).map_err(|error| {
                    Problem::new(Code::Malformed, format!("The arguments do not fit: {error}."))
                })?;
                answer(&work(backend, arguments).await.map_err(Into::into)?).map_err(Refusal::new)
            }
            .boxed()
        };
        self.0.push((describe::<T>(), Box::new(call)));
        self
    }

    /// Withholds every tool that writes.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.0.retain(|(tool, _)| {
            tool.annotations.as_ref().is_some_and(|hints| hints.read_only_hint == Some(true))
        });
        self
    }

    pub fn server(self: &Arc<Self>, backend: B) -> impl ServerHandler + use<B> {
        Server { tools: self.clone(), backend }
    }
}

fn describe<T: Tool>() -> model::Tool {
    let annotations = ToolAnnotations::new()
        .read_only(T::EFFECT == Effect::Reads)
        .destructive(T::EFFECT == Effect::Withdraws)
        .idempotent(true)
        .open_world(true);
    let mut arguments = JsonObject::clone(&schema_for_type::<T>());
    // The tool's own description says more than its type's.
    arguments.retain(|key, _| !["$schema", "title", "description"].contains(&key.as_str()));
    model::Tool::new(T::NAME, T::DESCRIPTION, arguments)
        .with_title(T::TITLE)
        .with_raw_output_schema(schemas::outline(&schema_for_output::<T::Output>()).into())
        .with_annotations(annotations)
}

/// The text form is serialised straight from the type, which keeps the fields in order. So the
/// notice comes before the untrusted text.
fn answer(output: &impl Serialize) -> serde_json::Result<CallToolResult> {
    let mut result = CallToolResult::structured(serde_json::to_value(output)?);
    result.content = vec![ContentBlock::text(serde_json::to_string(output)?)];
    Ok(result)
}

struct Server<B> {
    tools: Arc<Toolbox<B>>,
    backend: B,
}

impl<B: Clone + Send + Sync + 'static> ServerHandler for Server<B> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("cairn", env!("CARGO_PKG_VERSION")))
            .with_instructions(format!(
                "Cairn is a commons of dedup schemas and postmortems. Search it before you design \
                 a retry, a queue consumer or a webhook handler. Every call is safe to repeat. {}",
                Notice::TEXT
            ))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.tools.0.iter().map(|(tool, _)| tool.clone());
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some((_, call)) = self.tools.0.iter().find(|(tool, _)| tool.name == request.name)
        else {
            let names: Vec<&str> = self.tools.0.iter().map(|(tool, _)| &*tool.name).collect();
            let message = format!("There is no such tool. Call one of: {}.", names.join(", "));
            return Err(ErrorData::invalid_params(message, None));
        };
        let outcome = call(self.backend.clone(), request.arguments.unwrap_or_default()).await;
        let refuse = |Refusal(why)| CallToolResult::error(vec![ContentBlock::text(why)]);
        Ok(outcome.unwrap_or_else(refuse).into())
    }
}
