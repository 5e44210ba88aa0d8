//! Describes the proxies' calls to the scheduler, and keeps the means to let each go on.

use std::collections::BTreeMap;

use tokio::sync::oneshot;

use super::{RealWorld, failed};
use crate::trial::error::TrialError;
use crate::trial::live::call::Purpose;
use crate::trial::live::scheduler::{
    self, ActorId, Call, CallId, Event, Holds, Release, Role, SessionId,
};
use crate::trial::live::service::link::{Arrival, Permit, Reply};
use crate::trial::live::template::Key;
use crate::trial::moves::Message;

#[derive(Default)]
pub struct Calls {
    open: BTreeMap<CallId, Open>,
    /// Whose each session is, and the server's id for it.
    sessions: BTreeMap<SessionId, Origin>,
}

#[derive(Clone, Copy)]
pub struct Origin {
    pub actor: ActorId,
    pub session: SessionId,
    service: usize,
    backend: Option<i32>,
}

/// A call whose reply has not gone on to its program.
struct Open {
    origin: Origin,
    owner: Option<(Message, Key)>,
    permit: Option<oneshot::Sender<Permit>>,
    pass: Option<oneshot::Sender<()>>,
}

impl Calls {
    pub fn release(&mut self, release: Release) {
        if let Some(Open { owner, permit, .. }) = self.open.get_mut(&release.call) {
            let _ =
                permit.take().map(|permit| permit.send(Permit { release, owner: owner.take() }));
        }
    }

    pub fn pass_reply(&mut self, call: CallId) {
        let _ = self.open.remove(&call).and_then(|open| open.pass).map(|pass| pass.send(()));
    }

    /// A call that is left from one schedule must not count as an effect in the next.
    pub fn begin_schedule(&mut self) {
        self.open.values_mut().for_each(|open| open.owner = None);
    }

    pub fn has_any_of(&self, actor: ActorId) -> bool {
        self.open.values().any(|open| open.origin.actor == actor)
    }

    pub fn forget(&mut self, is_gone: impl Fn(&Origin) -> bool) {
        self.open.retain(|_, open| !is_gone(&open.origin));
        self.sessions.retain(|_, origin| !is_gone(origin));
    }
}

impl RealWorld<'_> {
    pub(super) fn describe(&mut self, arrival: Arrival) -> Event {
        let Arrival { id, actor, service, session, backend, request, bytes, permit } = arrival;
        let Some(sent) = self.actors.get(&actor).map(|actor| actor.message) else {
            return Event::Tick;
        };
        let matters = request.purpose >= Purpose::Read;
        let holds = if matters { self.keys.held_by(&bytes) } else { Holds::NoKey };
        let is_ours = matters && !matches!(holds, Holds::EarlierKey(_));
        let owner = is_ours.then(|| self.keys.owner(&bytes, sent)).flatten();
        let origin = Origin { actor, session, service, backend };
        self.calls.sessions.insert(session, origin);
        self.calls.open.insert(id, Open { origin, owner, permit: Some(permit), pass: None });

        let name = &self.plan.services[service].name;
        // Beside a key, such a word may as well be a random token.
        let detail =
            if holds == Holds::NoKey && request.shapes.len() == 1 { &request.detail } else { "" };
        let named = |text: &String| format!("{name}: {}", self.keys.unfill(text));
        Event::Call(Box::new(Call {
            id,
            actor,
            session,
            service,
            purpose: request.purpose,
            shapes: request.shapes.iter().map(|shape| format!("{name}: {shape}{detail}")).collect(),
            shown: named(&request.shown),
            brief: if matters {
                self.secrets.hide(&named(&request.brief))
            } else {
                named(&request.brief)
            },
            access: self.services[service].access(&request),
            holds,
            is_ignored: matters && self.plan.ignore.is_match(&request.text),
            waits: request.waits,
            can_overlap: request.can_overlap,
            countable: request
                .countable
                .map(|it| it.reworded(|text| self.secrets.hide(&self.keys.unfill(text)))),
        }))
    }

    pub(super) fn describe_reply(
        &mut self,
        Reply { id, outcome, bytes, in_transaction, pass }: Reply,
    ) -> Event {
        match pass {
            Some(pass) => self
                .calls
                .open
                .get_mut(&id)
                .into_iter()
                .zip([pass])
                .for_each(|(it, pass)| it.pass = Some(pass)),
            None => _ = self.calls.open.remove(&id),
        }
        let holds =
            if outcome.found_nothing { Holds::NoKey } else { self.keys.held_by_reply(&bytes) };
        Event::Reply(scheduler::Reply { call: id, outcome, holds, in_transaction })
    }

    /// A refused call mattered if it held a key, or may have changed something once there was work.
    pub(super) fn weigh_refusal(&self, actor: ActorId, host: &str, bytes: &[u8], only_reads: bool) {
        let is_starting = |it: &super::Actor| it.role == Role::Server && it.message.is_none();
        let has_work = self.keys.get(Message::First).is_some()
            && !self.actors.get(&actor).is_some_and(is_starting);
        if self.keys.held_by(bytes) != Holds::NoKey || has_work && !only_reads {
            self.egress.refusals.note_hidden_step(host);
        }
    }

    /// The actors' sessions that a call waits for.
    pub(super) fn blockers(&mut self, call: CallId) -> Result<Vec<SessionId>, TrialError> {
        let Some(Origin { service, backend, .. }) = self.calls.open.get(&call).map(|it| it.origin)
        else {
            return Ok(Vec::new());
        };
        self.services[service].hurry();
        let Some(backend) = backend else { return Ok(Vec::new()) };
        let backends = self.services[service]
            .blockers(backend)
            .map_err(|error| failed(&self.plan, service, &error))?;
        let blocks = |origin: &&Origin| origin.backend.is_some_and(|it| backends.contains(&it));
        Ok(self.calls.sessions.values().filter(blocks).map(|origin| origin.session).collect())
    }
}
