//! The world of a real trial. It starts and kills programs, and turns what their proxies report into
//! the scheduler's events.

mod actions;
mod actors;
mod calls;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;

use self::actors::Actor;
use self::calls::Calls;
use super::actor::Proxies;
use super::keys::Keys;
use super::{Count, World};
use crate::trial::error::TrialError;
use crate::trial::live::egress::Egress;
use crate::trial::live::egress::refused::Refusal;
use crate::trial::live::plan::{Counter, Plan};
use crate::trial::live::scheduler::{ActorId, Command, Event, Role};
use crate::trial::live::secrets::Secrets;
use crate::trial::live::service::http::Hit;
use crate::trial::live::service::link::Notice;
use crate::trial::live::service::{self, Aged, Service, ServiceError};
use crate::trial::live::suggest::Table;
use crate::trial::live::template::KEYS;
use crate::trial::moves::Message;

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
}

fn failed(plan: &Plan, place: usize, error: &ServiceError) -> TrialError {
    let name = plan.services[place].name.clone();
    match error {
        ServiceError::Unfollowed(_) => TrialError::Untried(format!("services.{name}: {error}")),
        _ => TrialError::NoService { name, why: error.to_string() },
    }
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
        self.calls.begin_schedule();
        self.last_words.clear();
        self.each_service(|service| service.begin_schedule())
    }

    fn inspect(&mut self) -> Result<(), TrialError> {
        self.each_service(|service| service.inspect())
    }

    fn start(&mut self, role: Role) -> Result<ActorId, TrialError> {
        self.start_actor(role)
    }

    fn prepare(&mut self, message: Message) -> Result<(), TrialError> {
        self.key(message).map(drop)
    }

    fn send(&mut self, id: ActorId, message: Message) -> Result<(), TrialError> {
        self.send_message(id, message)
    }

    fn kill(&mut self, id: ActorId) -> Result<(), TrialError> {
        self.kill_actor(id)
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
