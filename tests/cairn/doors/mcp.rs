//! Just enough of an MCP client, over either transport.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::Http;

pub trait Mcp {
    fn exchange(&mut self, request: &Value) -> Value;

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.exchange(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
    }

    fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["result"]["tools"].as_array().unwrap().clone()
    }

    /// Each tool's name, whether it only reads, and whether it can destroy.
    fn effects(&mut self) -> Value {
        let effect = |tool: &Value| {
            let hints = &tool["annotations"];
            assert_eq!(hints["idempotentHint"], true, "{tool}");
            assert_eq!(tool["outputSchema"]["type"], "object", "{tool}");
            json!([tool["name"], hints["readOnlyHint"], hints["destructiveHint"]])
        };
        self.tools().iter().map(effect).collect()
    }

    fn try_call(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let reply = self.try_call(tool, arguments);
        assert_eq!(reply["result"]["isError"], false, "{reply}");
        let text = reply["result"]["content"][0]["text"].as_str().unwrap();
        let structured = &reply["result"]["structuredContent"];
        assert_eq!(serde_json::from_str::<Value>(text).unwrap(), *structured);
        structured.clone()
    }

    /// The call fails, and tells the model these words.
    #[track_caller]
    fn refuses(&mut self, tool: &str, arguments: Value, words: &str) {
        let reply = self.try_call(tool, arguments);
        assert_eq!(reply["result"]["isError"], true, "{reply}");
        let why = reply["result"]["content"][0]["text"].as_str().unwrap();
        assert!(why.contains(words), "expected {words:?} in {why}");
    }
}

pub fn over_http(server: &Http) -> Http {
    server
        .header("Accept", "application/json, text/event-stream")
        .header("MCP-Protocol-Version", "2025-11-25")
}

impl Mcp for Http {
    fn exchange(&mut self, request: &Value) -> Value {
        self.post_json("/mcp", request).json()
    }
}

/// A running `cairn mcp`.
pub struct Piped {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Piped {
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut piped = Self { replies: BufReader::new(child.stdout.take().unwrap()), child };
        let client = json!({"name": "tests", "version": "1"});
        piped.request(
            "initialize",
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}),
        );
        piped.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        piped
    }

    fn send(&mut self, message: &Value) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    /// Closes its input, as a host does, and returns its exit status.
    pub fn finish(mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Mcp for Piped {
    fn exchange(&mut self, request: &Value) -> Value {
        self.send(request);
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect(&line)
    }
}

impl Drop for Piped {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
