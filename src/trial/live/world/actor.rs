//! One started program, with proxies of its own.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinSet;
use url::Position;

use super::output::Output;
use crate::trial::live::egress::gateway::Gateway;
use crate::trial::live::egress::{Egress, keeping_preloads};
use crate::trial::live::plan::{Kind, Plan};
use crate::trial::live::scheduler::ActorId;
use crate::trial::live::service::link::{Link, Notice, next_id};
use crate::trial::live::service::{Proxy, Service};
use crate::trial::live::template::Values;
use crate::trial::process::Group;

/// Below the ports that the system gives to outgoing connections, one of which could otherwise take
/// a worker's while it starts.
const WORKER_PORTS: std::ops::Range<u16> = 12_000..32_000;
/// For the services to drop a dead actor's sessions.
const TO_DROP: Duration = Duration::from_secs(3);

/// The proxies of one actor.
pub struct Proxies {
    pub actor: ActorId,
    /// The placeholders that name them.
    pub values: Values,
    egress: Arc<Egress>,
    gateway: SocketAddr,
    life: watch::Sender<()>,
    listeners: JoinSet<()>,
}

impl Proxies {
    /// Without `notices` they are for the plan's own commands, which reach the real services on this
    /// machine directly.
    pub fn open(
        plan: &Arc<Plan>,
        services: &[Box<dyn Service>],
        egress: &Arc<Egress>,
        notices: Option<&Sender<Notice>>,
        runtime: &Handle,
    ) -> io::Result<Self> {
        let (actor, (life, alive)) = (ActorId(next_id()), watch::channel(()));
        let link =
            |service| Link { notices: notices.cloned(), actor, service, life: alive.clone() };
        let (mut values, mut listeners) = (Values::default(), JoinSet::new());
        let mut listen = |proxy: Proxy, link: Link| {
            let listener =
                runtime.block_on(tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
            let address = listener.local_addr();
            listeners.spawn_on(accept(listener, proxy, link), runtime);
            address
        };
        for (place, (service, planned)) in services.iter().zip(&plan.services).enumerate() {
            let (name, upstream) = (&planned.name, planned.kind.upstream());
            let plain = upstream.filter(|to| notices.is_none() && to.url.scheme() != "https");
            let direct = plain.and_then(|to| to.addresses.iter().min_by_key(|it| it.is_ipv6()));
            let address = match direct.filter(|address| address.ip().is_loopback()) {
                Some(address) => *address,
                None => listen(service.proxy(), link(place))?,
            };
            values = values
                .with(name, address)
                .with(format!("{name}.host"), address.ip())
                .with(format!("{name}.port"), address.port())
                .with(format!("{name}.url"), url(&planned.kind, address));
        }
        let fronts = services.iter().map(|service| service.front()).collect();
        let gateway =
            Arc::new(Gateway { plan: plan.clone(), egress: egress.clone(), fronts, link: link(0) });
        let gateway =
            listen(Arc::new(move |program, _| Box::pin(gateway.clone().serve(program))), link(0))?;
        Ok(Self { actor, values, egress: egress.clone(), gateway, life, listeners })
    }

    /// Returns once the services have dropped every session.
    pub fn close(self, runtime: &Handle) {
        drop(self.life);
        runtime.block_on(async {
            tokio::time::timeout(TO_DROP, self.listeners.join_all()).await.ok()
        });
    }
}

/// The service's URL, with its proxy's address in it.
fn url(kind: &Kind, proxy: SocketAddr) -> String {
    let (login, rest) = kind.upstream().map_or(("", ""), |to| {
        (&to.url[Position::BeforeUsername..Position::BeforeHost], &to.url[Position::AfterPort..])
    });
    format!("{}://{login}{proxy}{}", kind.proxy_scheme(), rest.trim_end_matches('/'))
}

async fn accept(listener: tokio::net::TcpListener, proxy: Proxy, link: Link) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Ok((program, _)) = listener.accept() => drop(connections.spawn(proxy(program, link.session()))),
            Some(_) = connections.join_next() => {}
            () = link.death() => break,
        }
    }
    while connections.join_next().await.is_some() {}
}

/// One of the plan's command lines, running.
pub struct Process {
    pub group: Group,
    pub output: Output,
}

impl Process {
    /// It gets `env` besides `worker.env`. Its standard output goes with its errors, unless `stdout` is given.
    pub fn start(
        plan: &Plan,
        line: &str,
        env: &BTreeMap<String, String>,
        values: &Values,
        proxies: &Proxies,
        stdout: Option<io::PipeWriter>,
    ) -> io::Result<Self> {
        let values = values.clone().and(&proxies.values);
        let (output, stderr) = Output::pipe()?;
        let mut command = Group::command("/bin/sh");
        command.arg("-c").arg(values.fill(&keeping_preloads(line))).current_dir(&plan.folder);
        // Or Python would keep its last words to itself.
        command.env("PYTHONUNBUFFERED", "1");
        let planned =
            plan.env.iter().chain(env).map(|(name, value)| (name.as_str(), values.fill(value)));
        let planned: BTreeMap<_, _> = planned.collect();
        let given = |name: &str| planned.get(name).cloned().or_else(|| std::env::var(name).ok());
        let leading = proxies.egress.environment.variables(proxies.gateway, &plan.folder, given)?;
        command.envs(planned).envs(leading);
        command.stdout(stdout.map_or_else(|| stderr.try_clone(), Ok)?).stderr(stderr);
        Ok(Self { group: Group::start(&mut command)?, output })
    }

    /// Ends whatever it has left running, and returns its last words.
    pub fn finish(self) -> String {
        drop(self.group);
        self.output.finish()
    }
}

/// Somewhere for a server to listen, and a claim on it. The server takes a while to start, and
/// meanwhile no trial on this machine may choose the same port. The claim is a UDP socket, on the
/// next port in case the program uses UDP too.
pub fn claim_address() -> io::Result<(SocketAddr, UdpSocket)> {
    let claim = |port: u16| {
        let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, port + 1)).ok()?;
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        TcpListener::bind(address).is_ok().then_some((address, claim))
    };
    let ports = std::iter::repeat_with(|| fastrand::u16(WORKER_PORTS));
    ports.take(100).find_map(claim).ok_or(io::ErrorKind::AddrInUse.into())
}

pub fn exits(status: ExitStatus) -> String {
    status.code().map_or("is killed by a signal".into(), |code| format!("exits with {code}"))
}
