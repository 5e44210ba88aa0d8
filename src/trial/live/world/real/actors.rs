//! Starts actors, sends them messages, and kills them or notices that they have ended.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::time::{Duration, Instant};

use tokio::task::JoinSet;

use super::{RealWorld, unable};
use crate::trial::error::TrialError;
use crate::trial::live::plan;
use crate::trial::live::scheduler::{ActorId, Answer, Event, Role};
use crate::trial::live::service::http::exchange;
use crate::trial::live::service::link::Notice;
use crate::trial::live::template::Values;
use crate::trial::live::world::actor::{Process, Proxies, claim_address, exits};
use crate::trial::live::world::request;
use crate::trial::moves::Message;
use crate::trial::random::secret;

/// How often to try a starting server's port.
const GLANCE: Duration = Duration::from_millis(10);
/// How long a server whose port has closed gets to finish dying.
const TO_DIE: Duration = Duration::from_secs(2);

/// The process comes first, so that it is killed first: a live one would react to a closed proxy.
pub struct Actor {
    pub process: Process,
    pub role: Role,
    address: SocketAddr,
    _claim: UdpSocket,
    /// The last message that it was given.
    pub message: Option<Message>,
    /// `message.command`, while it sends to this server.
    pub sender: Option<Process>,
    /// Waits for its port, and then for its answers.
    tasks: JoinSet<()>,
    proxies: Proxies,
}

impl RealWorld<'_> {
    pub(super) fn start_actor(&mut self, role: Role) -> Result<ActorId, TrialError> {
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
        let (address, _claim) = claim_address().map_err(unable)?;
        let (id, mut tasks) = (proxies.actor, JoinSet::new());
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
        self.actors.insert(
            id,
            Actor { process, role, address, _claim, message, sender: None, tasks, proxies },
        );
        Ok(id)
    }

    pub(super) fn send_message(&mut self, id: ActorId, message: Message) -> Result<(), TrialError> {
        let values = self.values(message)?;
        let Some(actor) = self.actors.get_mut(&id) else { return Ok(()) };
        let (address, values) = (actor.address, values.with("port", actor.address.port()));
        (actor.message, actor.tasks) = (Some(message), JoinSet::new());
        let template = match self.plan.sender_of(message) {
            Some(plan::Sender::Request(template)) => template,
            Some(plan::Sender::Prepared) | None => return Ok(()),
            // This command only sends the message, so its calls are not the worker's steps.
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

    pub(super) fn kill_actor(&mut self, id: ActorId) -> Result<(), TrialError> {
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

    /// The event for a process that has ended. A command's last calls still go before it is over.
    pub(super) fn notice_exit(&mut self) -> Result<Option<Event>, TrialError> {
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
                self.kill_actor(id)?;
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
    pub(super) fn await_death(&mut self, id: ActorId) -> Result<Option<Event>, TrialError> {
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
        self.kill_actor(id).map(|()| Some(Event::Exit { actor: id, success: false, words }))
    }

    /// The placeholders for one delivery of a message.
    fn values(&mut self, message: Message) -> Result<Values, TrialError> {
        Ok(self.key(message)?.values().with("attempt", secret()?))
    }
}
