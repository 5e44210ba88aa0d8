//! The world of a real trial. It starts and kills programs, and turns what their proxies report into
//! the scheduler's events.

mod actions;
mod calls;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::task::JoinSet;

use self::calls::Calls;
use super::actor::{Process, Proxies, exits, free_address};
use super::keys::Keys;
use super::{Count, World, request};
use crate::trial::error::TrialError;
use crate::trial::live::egress::Egress;
use crate::trial::live::egress::refused::Refusal;
use crate::trial::live::plan::{self, Counter, Plan};
use crate::trial::live::scheduler::{ActorId, Answer, Command, Event, Role};
use crate::trial::live::secrets::Secrets;
use crate::trial::live::service::http::{Hit, exchange};
use crate::trial::live::service::link::Notice;
use crate::trial::live::service::{self, Aged, Service, ServiceError};
use crate::trial::live::suggest::Table;
use crate::trial::live::template::{KEYS, Values};
use crate::trial::moves::Message;
use crate::trial::random::secret;

/// How often to try a starting server's port.
const GLANCE: Duration = Duration::from_millis(10);
/// How long a server whose port has closed gets to finish dying.
const TO_DIE: Duration = Duration::from_secs(2);

pub struct RealWorld<'a> {
    plan: Arc<Plan>,
    runtime: Handle,
    cancel: &'a AtomicBool,
    secrets: &'a mut Secrets,
    started: Instant,
    actors: BTreeMap<ActorId, Actor>,
    /// What actors printed before they died, and nobody has taken.
    last_words: BTreeMap<ActorId, String>,
    services: Vec<Box<dyn Service>>,
    egress: Arc<Egress>,
    /// How the plan's own commands reach the services.
    direct: Proxies,
    keys: Keys,
    calls: Calls,
    notices: Sender<Notice>,
    inbox: Receiver<Notice>,
}

/// The process comes first, so that it is killed first: a live one would react to a closed proxy.
struct Actor {
    process: Process,
    role: Role,
    address: SocketAddr,
    /// The last message that it was given.
    message: Option<Message>,
    /// `message.command`, while it sends to this server.
    sender: Option<Process>,
    /// Waits for its port, and then for its answers.
    tasks: JoinSet<()>,
    proxies: Proxies,
}

fn unable(error: io::Error) -> TrialError {
    TrialError::Environment(format!("could not start a worker: {error}"))
}

impl<'a> RealWorld<'a> {
    pub fn new(
        plan: &Arc<Plan>,
        runtime: &Handle,
        cancel: &'a AtomicBool,
        secrets: &'a mut Secrets,
    ) -> Result<Self, TrialError> {
        let started = Instant::now();
        let egress = Arc::new(Egress::new(plan).map_err(unable)?);
        let connect = |place| {
            service::connect(plan, place, runtime, &egress.authority)
                .map_err(|error| failed(plan, place, &error))
        };
        let services = (0..plan.services.len()).map(connect).collect::<Result<Vec<_>, _>>()?;
        let direct = Proxies::open(plan, &services, &egress, None, runtime).map_err(unable)?;
        let ((notices, inbox), (actors, last_words, keys, calls)) = (channel(), Default::default());
        let (plan, runtime) = (plan.clone(), runtime.clone());
        Ok(Self {
            plan,
            runtime,
            cancel,
            secrets,
            started,
            actors,
            last_words,
            services,
            egress,
            direct,
            keys,
            calls,
            notices,
            inbox,
        })
    }

    fn check_time(&self) -> Result<(), TrialError> {
        match self.plan.time.limit {
            _ if self.cancel.load(Ordering::Relaxed) => Err(TrialError::Cancelled),
            limit if self.now() > limit => Err(TrialError::OutOfTime { seconds: limit.as_secs() }),
            _ => Ok(()),
        }
    }

    fn post(&self, event: Event) {
        let _ = self.notices.send(Notice::Event(event));
    }

    fn each_service(
        &mut self,
        mut act: impl FnMut(&mut dyn Service) -> Result<(), ServiceError>,
    ) -> Result<(), TrialError> {
        let mut services = self.services.iter_mut().enumerate();
        services.try_for_each(|(place, service)| {
            act(&mut **service).map_err(|error| failed(&self.plan, place, &error))
        })
    }

    /// The event for a process that has ended. A command's last calls still go before it is over.
    fn notice_exit(&mut self) -> Result<Option<Event>, TrialError> {
        for (&id, actor) in &mut self.actors {
            if let Some(status) = actor.sender.as_mut().and_then(|sender| sender.group.status()) {
                self.last_words
                    .entry(id)
                    .or_default()
                    .extend(actor.sender.take().map(Process::finish));
                let words = format!("its sender {}", exits(status));
                return Ok(Some(Event::Answer(
                    id,
                    Answer { acknowledged: status.success(), words, body: None },
                )));
            }
            if let Some(status) = actor.process.group.status()
                && !(actor.role.runs_once() && self.calls.has_any_of(id))
            {
                self.kill(id)?;
                return Ok(Some(Event::Exit {
                    actor: id,
                    success: status.success(),
                    words: exits(status),
                }));
            }
        }
        Ok(None)
    }

    /// A server may hang up because it is dying. The next message must not be sent to it then.
    fn await_death(&mut self, id: ActorId) -> Result<Option<Event>, TrialError> {
        let Some(actor) =
            self.actors.get_mut(&id).filter(|it| TcpStream::connect(it.address).is_err())
        else {
            return Ok(None);
        };
        let since = Instant::now();
        while actor.process.group.status().is_none() && since.elapsed() < TO_DIE {
            std::thread::sleep(Duration::from_millis(1));
        }
        let words = actor.process.group.status().map_or("stops listening".into(), exits);
        self.kill(id).map(|()| Some(Event::Exit { actor: id, success: false, words }))
    }
}

fn failed(plan: &Plan, place: usize, error: &ServiceError) -> TrialError {
    TrialError::NoService { name: plan.services[place].name.clone(), why: error.to_string() }
}

impl World for RealWorld<'_> {
    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    fn next_event(&mut self, within: Duration) -> Result<Event, TrialError> {
        self.check_time()?;
        let Ok(notice) = self.inbox.recv_timeout(within) else {
            return Ok(self.notice_exit()?.unwrap_or(Event::Tick));
        };
        Ok(match notice {
            Notice::Call(arrival) => self.describe(*arrival),
            Notice::Reply(reply) => self.describe_reply(reply),
            Notice::Refused { actor, host, bytes, only_reads } => {
                self.weigh_refusal(actor, &host, &bytes, only_reads);
                Event::Tick
            }
            Notice::Event(Event::Answer(actor, answer)) if answer.body.is_none() => {
                self.await_death(actor)?.unwrap_or(Event::Answer(actor, answer))
            }
            Notice::Event(event) => {
                if let Event::Closed(session) = event {
                    self.calls.forget(|call| call.session == session);
                }
                event
            }
        })
    }

    fn perform(&mut self, command: Command) -> Result<(), TrialError> {
        match command {
            Command::Release(release) => self.calls.release(release),
            Command::PassReply(call) => self.calls.pass_reply(call),
            Command::AskBlockers { call, asked } => {
                let sessions = self.blockers(call)?;
                self.post(Event::Blockers { call, sessions, asked });
            }
            Command::AskBusy { worker, actors, asked } => {
                let mut actors = actors.iter().filter_map(|id| self.actors.get(id));
                let is_busy = actors
                    .any(|it| it.sender.iter().chain([&it.process]).any(|it| it.group.is_busy()));
                self.post(Event::Busy { worker, is_busy, asked });
            }
        }
        Ok(())
    }

    fn begin_schedule(&mut self) -> Result<(), TrialError> {
        self.check_time()?;
        self.keys.begin_schedule();
        self.last_words.clear();
        self.each_service(|service| service.begin_schedule())
    }

    fn inspect(&mut self) -> Result<(), TrialError> {
        self.each_service(|service| service.inspect())
    }

    fn start(&mut self, role: Role) -> Result<ActorId, TrialError> {
        let plan = self.plan.clone();
        let consumer =
            plan.consumer.as_ref().filter(|_| matches!(role, Role::Consumer | Role::Job));
        let env = consumer.map(|consumer| consumer.env.clone()).unwrap_or_default();
        let (line, message) = match role {
            Role::Delivery(message) => {
                (plan.sender_of(message).and_then(plan::Sender::command), Some(message))
            }
            Role::Drain(message) => (plan.drain.as_ref(), Some(message)),
            Role::Consumer | Role::Job => (consumer.map(|it| &it.run), None),
            Role::Server => (plan.run.as_ref(), None),
        };
        let given = message.map(|message| self.values(message)).transpose()?.unwrap_or_default();
        let proxies =
            Proxies::open(&plan, &self.services, &self.egress, Some(&self.notices), &self.runtime)
                .map_err(unable)?;
        let (id, address, mut tasks) =
            (proxies.actor, free_address().map_err(unable)?, JoinSet::new());
        let values = given.with("port", address.port());
        let process =
            Process::start(&plan, line.map_or("", String::as_str), &env, &values, &proxies, None)
                .map_err(unable)?;
        if role == Role::Server {
            let notices = self.notices.clone();
            let listening = async move {
                while tokio::net::TcpStream::connect(address).await.is_err() {
                    tokio::time::sleep(GLANCE).await;
                }
                let _ = notices.send(Notice::Event(Event::Listening(id)));
            };
            tasks.spawn_on(listening, &self.runtime);
        }
        let message = message.filter(|_| !matches!(role, Role::Drain(_)));
        self.actors
            .insert(id, Actor { process, role, address, message, sender: None, tasks, proxies });
        Ok(id)
    }

    fn prepare(&mut self, message: Message) -> Result<(), TrialError> {
        self.key(message).map(drop)
    }

    fn send(&mut self, id: ActorId, message: Message) -> Result<(), TrialError> {
        let values = self.values(message)?;
        let Some(actor) = self.actors.get_mut(&id) else { return Ok(()) };
        let (address, values) = (actor.address, values.with("port", actor.address.port()));
        (actor.message, actor.tasks) = (Some(message), JoinSet::new());
        let template = match self.plan.sender_of(message) {
            Some(plan::Sender::Request(template)) => template,
            Some(plan::Sender::Prepared) | None => return Ok(()),
            // What a mere sender does is no step of the worker's.
            Some(plan::Sender::Command(command)) => {
                actor.sender = Some(
                    Process::start(
                        &self.plan,
                        command,
                        &BTreeMap::new(),
                        &values,
                        &self.direct,
                        None,
                    )
                    .map_err(unable)?,
                );
                return Ok(());
            }
        };
        let (request, signature) =
            request::build(template, message, &values.and(&actor.proxies.values), address)?;
        signature.iter().for_each(|signature| self.secrets.add(signature));
        let (notices, ack) = (self.notices.clone(), template.ack.clone());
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
            let _ = notices.send(Notice::Event(Event::Answer(id, answer)));
        };
        actor.tasks.spawn_on(send, &self.runtime);
        Ok(())
    }

    fn kill(&mut self, id: ActorId) -> Result<(), TrialError> {
        let Some(Actor { mut process, sender, tasks, proxies, .. }) = self.actors.remove(&id)
        else {
            return Ok(());
        };
        drop((tasks, sender));
        if !process.group.kill() {
            let why = "a worker's processes could not all be killed, so a crash cannot be played. \
                       Run the worker as the user who runs the trial";
            return Err(TrialError::Environment(why.into()));
        }
        proxies.close(&self.runtime);
        self.calls.forget(|call| call.actor == id);
        self.last_words.entry(id).or_default().push_str(&process.finish());
        Ok(())
    }

    fn age(&mut self, by: Duration) -> Result<Aged, TrialError> {
        let mut aged = self.advance(by)?;
        let keys = std::mem::take(&mut self.keys);
        let is_stale = |name: &[u8]| keys.is_earlier(name);
        let done =
            self.each_service(|service| service.age(by, &is_stale).map(|more| aged.add(more)));
        self.keys = keys;
        done.map(|()| aged)
    }

    fn count(&mut self, message: Message, effect: usize) -> Result<Count, TrialError> {
        if let Counter::Query(action) = &self.plan.clone().effects[effect].counter {
            return self.count_by(action, message).map(|times| Count { times, calls: None });
        }
        let hits =
            self.hits().into_iter().filter(|hit| (hit.effect, hit.message) == (effect, message));
        let calls: Vec<_> = hits.map(|hit| hit.call).collect();
        Ok(Count { times: calls.len(), calls: Some(calls) })
    }

    fn tables(&mut self, written: &BTreeSet<String>) -> Result<Vec<Table>, TrialError> {
        let key = self.key(Message::First)?.values();
        let spellings = KEYS.map(|name| key.fill(&format!("{{{{{name}}}}}")));
        let mut tables = Vec::new();
        for (place, service) in self.services.iter_mut().enumerate() {
            let found = service.tables_with(written, &spellings);
            let found = found.map_err(|error| failed(&self.plan, place, &error))?;
            tables.extend(found.into_iter().map(|table| (place, table)));
        }
        Ok(tables)
    }

    fn take_output(&mut self, id: ActorId) -> String {
        let latest = self.actors.get(&id).map(|actor| actor.process.output.take());
        self.last_words.remove(&id).into_iter().chain(latest).collect()
    }

    fn hide(&self, text: &str) -> String {
        self.secrets.hide(text)
    }

    fn hits(&self) -> Vec<Hit> {
        self.services.iter().flat_map(|service| service.hits()).collect()
    }

    fn refusals(&self) -> Vec<Refusal> {
        self.egress.refusals.all()
    }

    fn uncountable(&self) -> Vec<usize> {
        self.services.iter().flat_map(|service| service.uncountable()).collect()
    }
}

impl RealWorld<'_> {
    /// The placeholders for one delivery of a message.
    fn values(&mut self, message: Message) -> Result<Values, TrialError> {
        Ok(self.key(message)?.values().with("attempt", secret()?))
    }
}
