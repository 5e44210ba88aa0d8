//! A proxy's line to the thread that runs the trial. The proxy reports, waits for permission, and
//! decides nothing.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::Sender;

use tokio::sync::{oneshot, watch};

use crate::trial::live::call::{Outcome, Request};
use crate::trial::live::scheduler::{ActorId, CallId, Event, Release, SessionId};
use crate::trial::live::template::Key;
use crate::trial::moves::Message;

/// What the tasks around a program tell the thread that runs the trial.
pub enum Notice {
    Call(Box<Arrival>),
    Reply(Reply),
    /// A call went no further than its gateway. `bytes` are empty if it could not be read.
    Refused {
        actor: ActorId,
        host: String,
        bytes: Vec<u8>,
        only_reads: bool,
    },
    /// It needs no more knowledge to be understood.
    Event(Event),
}

pub struct Arrival {
    pub id: CallId,
    pub actor: ActorId,
    pub service: usize,
    pub session: SessionId,
    /// The server's id for the session.
    pub backend: Option<i32>,
    pub request: Request,
    pub bytes: Vec<u8>,
    pub permit: oneshot::Sender<Permit>,
}

pub struct Reply {
    pub id: CallId,
    pub outcome: Outcome,
    pub bytes: Vec<u8>,
    pub in_transaction: bool,
    /// Lets a reply that is held go on to the program.
    pub pass: Option<oneshot::Sender<()>>,
}

/// Permission for one call to proceed.
pub struct Permit {
    pub release: Release,
    /// The message that the call is for, unless that belongs to an earlier schedule.
    pub owner: Option<(Message, Key)>,
}

/// One actor's way to one service.
#[derive(Clone)]
pub struct Link {
    /// The plan's own commands have none, and their calls go at once.
    pub notices: Option<Sender<Notice>>,
    pub actor: ActorId,
    pub service: usize,
    /// Its sender is dropped once the actor is dead.
    pub life: watch::Receiver<()>,
}

/// One connection. Dropping it reports that it has closed.
pub struct Session {
    link: Link,
    id: SessionId,
}

pub fn next_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

impl Link {
    pub fn session(&self) -> Session {
        Session { link: self.clone(), id: SessionId(next_id()) }
    }

    pub async fn death(&self) {
        let _ = self.life.clone().changed().await;
    }
}

impl Session {
    pub async fn death(&self) {
        self.link.death().await;
    }

    /// Waits until the call may go. `None` if it never will, since its actor is gone.
    pub async fn ask(
        &self,
        request: Request,
        bytes: &[u8],
        backend: Option<i32>,
    ) -> Option<Permit> {
        let Link { notices, actor, service, .. } = &self.link;
        let id = CallId(next_id());
        let Some(notices) = notices else {
            return Some(Permit { release: Release::unheld(id), owner: None });
        };
        let (permit, permitted) = oneshot::channel();
        let (actor, service, session, bytes) = (*actor, *service, self.id, bytes.to_vec());
        let arrival = Arrival { id, actor, service, session, backend, request, bytes, permit };
        notices.send(Notice::Call(arrival.into())).ok()?;
        permitted.await.ok()
    }

    /// The program has closed the connection while its call waits.
    pub fn report_hang_up(&self) {
        self.post(Event::HungUp(self.id));
    }

    fn post(&self, event: Event) {
        let _ = self.link.notices.as_ref().map(|notices| notices.send(Notice::Event(event)));
    }

    /// Reports a call's end, and waits until the program may hear of it. `None` if it never may.
    pub async fn tell(
        &self,
        release: Release,
        outcome: Outcome,
        bytes: Vec<u8>,
        in_transaction: bool,
    ) -> Option<()> {
        let Some(notices) = &self.link.notices else { return Some(()) };
        let (pass, passed) = release.hold_reply.then(oneshot::channel).unzip();
        let reply = Reply { id: release.call, outcome, bytes, in_transaction, pass };
        notices.send(Notice::Reply(reply)).ok()?;
        match passed {
            Some(passed) => passed.await.ok(),
            None => Some(()),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.post(Event::Closed(self.id));
    }
}
