//! The doors for agents: MCP, A2A, OpenAPI, `/llms.txt` and the examples.

mod a2a;
mod agent_init;
mod documents;
pub mod mcp;
mod mcp_http;
mod mcp_options;
mod mcp_stdio;
pub mod outside;
