//! Keeps a living, warm server for each worker, and starts spares ahead of a crash.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::LiveStage;
use crate::trial::error::TrialError;
use crate::trial::live::quote;
use crate::trial::live::scheduler::{ActorId, Order, Role};
use crate::trial::live::world::World;
use crate::trial::moves::{Message, Worker};
use crate::trial::stage::Stage;

/// One for each core of a small machine.
const SPARES: usize = 2;
/// For a server to listen.
const TO_START: Duration = Duration::from_secs(60);
/// A pool may hand out a few dead connections before it has a live one.
const WARM_UPS: usize = 4;

#[derive(Default)]
pub struct Actors {
    servers: [Option<ActorId>; 2],
    /// Whether each server's pools and caches are as an undisturbed delivery leaves them.
    is_warm: [bool; 2],
    spares: VecDeque<(Role, ActorId)>,
    /// What to keep spares of. Restarts are most of a trial's time.
    spare_role: Option<Role>,
    /// Every actor that has worked for each worker in this schedule.
    used: [Vec<ActorId>; 2],
    /// Whether each actor that ended by itself succeeded, and the words for that.
    pub exits: BTreeMap<ActorId, (bool, String)>,
}

impl Actors {
    pub fn needs_warming(&mut self, worker: Worker) {
        self.is_warm[worker] = false;
    }

    pub fn has_warmed(&mut self, worker: Worker) {
        self.is_warm[worker] = true;
    }
}

impl<W: World> LiveStage<'_, W> {
    /// The worker's server, or a new one if it has none that lives. `None` if the plan has none.
    pub(super) fn server(&mut self, worker: Worker) -> Result<Option<ActorId>, TrialError> {
        if self.plan.run.is_none() || self.living_server(worker).is_some() {
            return Ok(self.living_server(worker));
        }
        // A spare may have timed out, or lost its port. Only a new process that fails is an error.
        let mut started = None;
        if let Some(spare) = self.take_spare(Role::Server, worker)? {
            started = self.await_ready(spare)?.then_some(spare);
        }
        let actor = started.map_or_else(|| self.start(Role::Server, worker), Ok)?;
        if !self.await_ready(actor)? {
            let why = match self.actors.exits.get(&actor) {
                Some((_, exits)) => format!(
                    "worker.run {exits} before it listened. It runs in the plan's folder, with \
                     worker.env, and must stay in the foreground"
                ),
                None => format!(
                    "worker.run did not listen within {} seconds. It must accept connections on \
                     127.0.0.1, at the port that {{{{port}}}} gives it",
                    TO_START.as_secs()
                ),
            };
            return Err(TrialError::Invalid(why + &quote(&self.world.take_output(actor))));
        }
        (self.actors.servers[worker], self.actors.is_warm[worker]) = (Some(actor), false);
        Ok(Some(actor))
    }

    pub(super) fn living_server(&self, worker: Worker) -> Option<ActorId> {
        self.actors.servers[worker].filter(|actor| self.scheduler.is_alive(*actor))
    }

    fn await_ready(&mut self, actor: ActorId) -> Result<bool, TrialError> {
        self.wait(TO_START, |it| it.scheduler.is_ready(actor) || !it.scheduler.is_alive(actor))?;
        Ok(self.scheduler.is_ready(actor))
    }

    pub(super) fn start(&mut self, role: Role, worker: Worker) -> Result<ActorId, TrialError> {
        let actor = self.world.start(role)?;
        self.join(actor, role, worker).map(|()| actor)
    }

    fn join(&mut self, actor: ActorId, role: Role, worker: Worker) -> Result<(), TrialError> {
        self.actors.used[worker].push(actor);
        self.order(Order::Join { actor, role, worker: Some(worker) })
    }

    /// With a note, the kill is part of the schedule.
    pub(super) fn kill(&mut self, actor: ActorId, note: Option<&str>) -> Result<(), TrialError> {
        self.world.kill(actor)?;
        self.order(Order::Killed { actor, note: note.map(String::from) })
    }

    /// The next schedule gets a new process for this worker.
    pub fn replace(&mut self, worker: Worker) -> Result<(), TrialError> {
        self.replace_consumer(worker)?;
        self.living_server(worker).into_iter().try_for_each(|actor| self.kill(actor, None))
    }

    pub fn keep_spares(&mut self, role: Option<Role>) -> Result<(), TrialError> {
        self.actors.spare_role = role.filter(|role| match role {
            Role::Consumer => self.living_consumer(Worker::B).is_some(),
            _ => self.plan.run.is_some(),
        });
        self.start_spares()
    }

    /// Puts a spare to work, if there is one.
    pub(super) fn take_spare(
        &mut self,
        role: Role,
        worker: Worker,
    ) -> Result<Option<ActorId>, TrialError> {
        self.catch_up()?;
        self.actors.spares.retain(|(_, actor)| self.scheduler.is_alive(*actor));
        let place = self.actors.spares.iter().position(|spare| spare.0 == role);
        let Some((_, actor)) = place.and_then(|place| self.actors.spares.remove(place)) else {
            return Ok(None);
        };
        self.join(actor, role, worker)?;
        self.start_spares().map(|()| Some(actor))
    }

    /// Spares load, but their calls wait for their turn.
    pub(super) fn start_spares(&mut self) -> Result<(), TrialError> {
        let Some(role) = self.actors.spare_role else { return Ok(()) };
        while self.actors.spares.iter().filter(|spare| spare.0 == role).count() < SPARES {
            let actor = self.world.start(role)?;
            self.actors.spares.push_back((role, actor));
            self.order(Order::Join { actor, role, worker: None })?;
        }
        Ok(())
    }

    /// Makes a delivery with a spare key if the worker has a new process, or may have lost connections.
    pub(super) fn warm(&mut self, worker: Worker) -> Result<(), TrialError> {
        for tried in 1..=WARM_UPS {
            let has_process = self.server(worker)?.is_some() | self.consumer(worker)?.is_some();
            if !has_process || self.actors.is_warm[worker] {
                return Ok(());
            }
            self.clear()?;
            self.deliver(worker, Message::First)?;
            self.run_to_the_end()?;
            if self.scheduler.transcript.is_acknowledged(Message::First) {
                self.actors.is_warm[worker] = true;
                return self.finish_the_job();
            }
            if tried == WARM_UPS - 1 {
                self.replace(worker)?;
            }
        }
        Err(self.not_acknowledged(worker, Message::First))
    }

    /// Forgets the last schedule, and what was printed in it.
    pub(super) fn clear(&mut self) -> Result<(), TrialError> {
        for worker in Worker::BOTH {
            self.take_output(worker);
            self.actors.used[worker] = self
                .living_server(worker)
                .into_iter()
                .chain(self.living_consumer(worker))
                .collect();
        }
        (self.sent, self.passes, self.has_longer_leases, self.waits, self.watched) =
            Default::default();
        self.world.begin_schedule()?;
        self.order(Order::Open)
    }

    /// What the worker's actors have printed in this schedule.
    pub fn take_output(&mut self, worker: Worker) -> String {
        self.actors.used[worker].iter().map(|actor| self.world.take_output(*actor)).collect()
    }
}
