//! One copy of the program, with proxies of its own so that its calls are known to be its.

use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::FileExt;
use std::process::ExitStatus;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::Runtime;
use tokio::task::JoinSet;
use url::Position;

use super::board::{Answer, Board, Mode, ReplicaId};
use super::plan::{Kind, Plan, Request, Service};
use super::request;
use super::template::Values;
use super::wire::http::{Door, Received, exchange};
use super::wire::serve;
use crate::trial::error::TrialError;
use crate::trial::process::Group;

/// Below the ports that the system gives to outgoing connections, one of which could otherwise take
/// a worker's while it starts.
const WORKER_PORTS: std::ops::Range<u16> = 12_000..32_000;
const MAX_OUTPUT_BYTES: u64 = 64 * 1024;

/// What all replicas share.
#[derive(Clone)]
pub struct Setting<'a> {
    pub plan: Arc<Plan>,
    pub runtime: &'a Runtime,
    pub board: Arc<Board>,
    pub received: Arc<Mutex<Received>>,
}

pub struct Replica<'a> {
    pub id: ReplicaId,
    setting: Setting<'a>,
    address: SocketAddr,
    values: Values,
    /// `worker.run`, and the command that was last started beside or instead of it.
    server: Option<Group>,
    command: Option<Group>,
    proxies: JoinSet<()>,
    request: JoinSet<()>,
    log: File,
    /// How much of the log has been taken.
    taken: u64,
    /// Whether its pools and caches are as an undisturbed delivery leaves them.
    pub warm: bool,
}

impl<'a> Replica<'a> {
    /// Opens its proxies, and starts no process.
    pub fn new(setting: &Setting<'a>, mode: Mode) -> Result<Self, TrialError> {
        let free = |address: &SocketAddr| TcpListener::bind(address).is_ok();
        let mut ports =
            std::iter::repeat_with(|| (Ipv4Addr::LOCALHOST, fastrand::u16(WORKER_PORTS)).into());
        let address = ports
            .by_ref()
            .take(100)
            .find(free)
            .ok_or(io::ErrorKind::AddrInUse.into())
            .map_err(unable)?;
        let mut replica = Self {
            id: setting.board.open_lane(mode),
            setting: setting.clone(),
            address,
            values: Values::default(),
            server: None,
            command: None,
            proxies: JoinSet::new(),
            request: JoinSet::new(),
            log: tempfile::tempfile().map_err(unable)?,
            taken: 0,
            warm: false,
        };
        for service in 0..setting.plan.services.len() {
            let address = replica.open_proxy(service).map_err(unable)?;
            replica.name(service, address);
        }
        Ok(replica)
    }

    /// For the plan's own commands, which reach the databases directly.
    pub fn helper(setting: &Setting<'a>) -> Result<Self, TrialError> {
        let mut helper = Self::new(setting, Mode::Passing)?;
        for (index, service) in setting.plan.services.iter().enumerate() {
            if let Kind::Postgres(to) | Kind::Redis(to) = &service.kind
                && let Some(address) = to.addresses.iter().min_by_key(|address| address.is_ipv6())
            {
                helper.name(index, *address);
            }
        }
        Ok(helper)
    }

    fn open_proxy(&mut self, service: usize) -> io::Result<SocketAddr> {
        let Setting { plan, runtime, board, received } = self.setting.clone();
        let listener = runtime.block_on(tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let address = listener.local_addr()?;
        let door = Door { plan, board, received, replica: self.id, service };
        self.proxies.spawn_on(serve(listener, door), runtime.handle());
        Ok(address)
    }

    /// Has a service's placeholders stand for this address.
    fn name(&mut self, service: usize, address: SocketAddr) {
        let Service { name, kind } = &self.setting.plan.services[service];
        let url = match kind {
            Kind::Postgres(to) | Kind::Redis(to) | Kind::Http(to) => {
                let login = &to.url[Position::BeforeUsername..Position::BeforeHost];
                let rest = to.url[Position::AfterPort..].trim_end_matches('/');
                format!("{}://{login}{address}{rest}", to.scheme)
            }
            Kind::StandIn(_) => format!("http://{address}"),
        };
        self.values = std::mem::take(&mut self.values)
            .with(name, address)
            .with(format!("{name}.host"), address.ip())
            .with(format!("{name}.port"), address.port())
            .with(format!("{name}.url"), url);
    }

    pub fn start_server(&mut self) -> Result<(), TrialError> {
        let run = self.setting.plan.run.as_ref();
        self.server = run.map(|run| self.start(run, &Values::default(), None)).transpose()?;
        Ok(())
    }

    /// Its standard output goes to `output`, or else to the log.
    pub fn start_command(
        &mut self,
        command: &str,
        values: &Values,
        output: Option<File>,
    ) -> Result<(), TrialError> {
        self.command = Some(self.start(command, values, output)?);
        Ok(())
    }

    fn start(
        &self,
        line: &str,
        values: &Values,
        output: Option<File>,
    ) -> Result<Group, TrialError> {
        let (plan, values) = (&self.setting.plan, self.own(values));
        let log = || self.log.try_clone().map_err(unable);
        let mut command = Group::command("/bin/sh");
        command.arg("-c").arg(values.fill(line)).current_dir(&plan.folder);
        // Or Python would keep its last words to itself.
        command.env("PYTHONUNBUFFERED", "1");
        command.envs(plan.env.iter().map(|(name, value)| (name, values.fill(value))));
        Group::start(command.stdout(output.map_or_else(log, Ok)?).stderr(log()?)).map_err(unable)
    }

    /// Its port and its proxies, unless `given` has other addresses.
    fn own(&self, given: &Values) -> Values {
        self.values.clone().and(given).with("port", self.address.port())
    }

    pub fn is_listening(&self) -> bool {
        TcpStream::connect(self.address).is_ok()
    }

    /// The addresses of its services.
    pub fn services(&self) -> &Values {
        &self.values
    }

    pub fn server_status(&mut self) -> Option<ExitStatus> {
        self.server.as_mut()?.status()
    }

    /// Says once that the command has ended, and ends whatever it left running.
    pub fn take_command_status(&mut self) -> Option<ExitStatus> {
        let status = self.command.as_mut()?.status()?;
        self.command = None;
        Some(status)
    }

    /// The answer appears in its lane. Returns the request's signature, if it has one.
    pub fn send(
        &mut self,
        template: &Request,
        values: &Values,
    ) -> Result<Option<String>, TrialError> {
        let (request, signature) = request::build(template, &self.own(values), self.address)?;
        let (board, id, address, ack) =
            (self.setting.board.clone(), self.id, self.address, template.ack.clone());
        self.request = JoinSet::new();
        let send = async move {
            let answer = match exchange(&[address], request).await {
                Ok(response) => {
                    let status = response.status();
                    Answer {
                        acknowledged: ack
                            .map_or(status.is_success(), |ack| ack.contains(&status.as_u16())),
                        words: format!("answers {}", status.as_u16()),
                        body: Some(response.into_body().into()),
                    }
                }
                Err(_) => Answer { acknowledged: false, words: "hangs up".into(), body: None },
            };
            board.lane(id, |lane| {
                lane.answer = Some(answer);
                lane.heard();
            });
        };
        self.request.spawn_on(send, self.setting.runtime.handle());
        Ok(signature)
    }

    /// The end of what it has printed since this was last called.
    pub fn take_output(&mut self) -> String {
        let end = self.log.metadata().map_or(0, |log| log.len());
        let start =
            std::mem::replace(&mut self.taken, end).max(end.saturating_sub(MAX_OUTPUT_BYTES));
        let mut bytes = vec![0; end.saturating_sub(start) as usize];
        let _ = self.log.read_exact_at(&mut bytes, start);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

impl Drop for Replica<'_> {
    /// The processes go first: a live one would take a closed proxy for a fault, and react.
    fn drop(&mut self) {
        (self.server, self.command) = (None, None);
        self.setting.board.close_lane(self.id);
    }
}

fn unable(error: io::Error) -> TrialError {
    TrialError::Environment(format!("could not start a worker: {error}"))
}
