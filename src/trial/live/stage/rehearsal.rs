//! Before any schedule: undisturbed deliveries, to check the plan and to learn the program's steps.

use std::collections::BTreeSet;
use std::time::Duration;

use itertools::Itertools;

use super::LiveStage;
use super::counting::is_whole;
use crate::trial::error::{TrialError, one_line};
use crate::trial::live::call::KeyReuse;
use crate::trial::live::plan::{Counter, Effect, table_of};
use crate::trial::live::quote;
use crate::trial::live::scheduler::{Order, Routine, Source, TakenStep, UsualStep};
use crate::trial::live::suggest::routes_asked_for;
use crate::trial::live::world::World;
use crate::trial::moves::Message::{self, First};
use crate::trial::moves::Worker::{self, A, B};
use crate::trial::render::times;
use crate::trial::stage::Stage;
use crate::trial::transcript::{Counted, Judged};

/// How long idle workers are listened to, for their polls.
const IDLING: Duration = Duration::from_millis(300);
const IDLE_POLLS: usize = 3;
/// How long a step is held, in case the answer does not wait for it.
const HOLD: Duration = Duration::from_millis(100);
/// How long a first effect may take to appear.
pub const TO_APPEAR: Duration = Duration::from_secs(5);
pub const MAX_STEPS: usize = 500;
/// How many deliveries are compared, at most, before their steps are said to vary.
const MAX_DELIVERIES: usize = 5;

pub enum Rehearsed {
    /// With the calls that held the key, and that only some deliveries made.
    Ready { varying: BTreeSet<String> },
    /// The very first message had its effects, and this later one was acknowledged without them.
    /// `first` has the steps that the first took.
    Lost { judged: Judged, first: Vec<TakenStep> },
}

/// One undisturbed delivery, and the job that it left.
pub(super) struct Delivery {
    pub steps: Vec<TakenStep>,
    pub counts: Vec<Counted>,
    slowest: Duration,
}

impl Delivery {
    fn is_whole(&self) -> bool {
        self.counts.iter().all(|counted| counted.times > 0)
    }

    /// Those of A's delivery or of A's first poll.
    pub fn own(&self, job: bool) -> impl Iterator<Item = &TakenStep> {
        let is_wanted =
            move |taken: &&TakenStep| taken.worker == A && (taken.source == Source::Poll) == job;
        let attempt = self.steps.iter().find(is_wanted).map(|taken| taken.attempt);
        self.steps.iter().filter(move |taken| Some(taken.attempt) == attempt)
    }

    /// The steps that the other delivery took too.
    pub fn shared_with(&self, other: &Self, job: bool) -> Vec<UsualStep> {
        let names: BTreeSet<_> = other.own(job).map(|taken| &taken.name).collect();
        self.own(job).filter(|taken| names.contains(&taken.name)).map(UsualStep::from).collect()
    }

    /// Its steps that hold the key and are not among the usual ones.
    fn beyond(&self, routine: &Routine) -> impl Iterator<Item = String> {
        let is_usual = |taken: &TakenStep| {
            self.own(taken.source == Source::Poll).any(|own| own.call.id == taken.call.id)
                && routine.usual(taken.source).iter().any(|usual| usual.name == taken.name)
        };
        self.steps
            .iter()
            .filter(move |it| it.holds_key && !is_usual(it))
            .map(|it| it.call.brief.clone())
    }
}

impl<W: World> LiveStage<'_, W> {
    /// Starts both sides, and listens to what they do with no message.
    pub(super) fn start_idling(&mut self, lag: Duration) -> Result<(), TrialError> {
        self.order(Order::Adopt(Box::new(Routine { lag, ..Routine::default() })))?;
        // One after the other, since both may create the same tables.
        for worker in Worker::BOTH {
            self.server(worker)?;
            self.consumer(worker)?;
        }
        self.clear()?;
        // Where the fetch is known already, its polls show which other calls belong to idling.
        for _ in (0..IDLE_POLLS).filter(|_| self.scheduler.polls.has_fetch()).collect_vec() {
            self.poll_for(A, First)?;
            self.run_to_the_end()?;
        }
        self.pause(if self.plan.run.is_some() { IDLING } else { Duration::ZERO })?;
        self.world.inspect()
    }

    /// `lag` is how long to wait for late work after every attempt.
    pub fn rehearse(&mut self, lag: Duration) -> Result<Rehearsed, TrialError> {
        self.start_idling(lag)?;
        // The first delivery to each may load, connect and fill caches.
        let first = self.deliver_undisturbed(A, First, |_| false)?;
        self.world.inspect()?;
        let mut last = self.deliver_undisturbed(B, First, |_| false)?;
        let (mut routine, mut varying) = (Routine::default(), BTreeSet::new());
        for number in 0..MAX_DELIVERIES {
            if first.is_whole() && !last.is_whole() {
                let judged = std::mem::take(self.transcript()).judge(&[last.counts], false);
                return Ok(Rehearsed::Lost { judged, first: first.steps });
            }
            let answers_early = last.own(false).any(|taken| taken.after_answer);
            let length = last.own(false).count();
            // If the answer waits for the last step, it waits for all of them.
            let is_held = |place: usize| number > 0 && (answers_early || place + 1 == length);
            self.watching = self.written_by_steps.len() < self.plan.effects.len();
            self.scheduler.findings.found_a_fetch = false;
            let delivery = self.deliver_undisturbed(A, First, is_held)?;
            self.watching = false;
            if !first.is_whole() || delivery.is_whole() {
                self.check(&delivery)?;
            }
            routine = self.routine_of(&delivery, &last, lag);
            varying = delivery.beyond(&routine).chain(last.beyond(&routine)).collect();
            let has_learnt = self.scheduler.findings.found_a_fetch
                || !answers_early && routine.delivery.iter().any(|step| step.after_answer);
            last = delivery;
            if number > 0 && last.is_whole() && varying.is_empty() && !has_learnt {
                break;
            }
        }
        if routine.delivery.is_empty() && routine.job.is_empty() {
            return Err(self.made_no_call());
        }
        self.uncounted = self.find_uncounted()?;
        varying.extend(self.rehearse_second_messages(&mut routine)?);
        self.order(Order::Adopt(Box::new(routine))).map(|()| Rehearsed::Ready { varying })
    }

    pub(super) fn made_no_call(&mut self) -> TrialError {
        let why = "the delivery made no call through a proxy, so there is nothing to race or to \
                       fail. Name each service under [services], and pass it to the program as \
                       {{NAME}} in worker.env";
        self.invalid_with_output(A, why.into())
    }

    fn routine_of(&self, delivery: &Delivery, before: &Delivery, lag: Duration) -> Routine {
        let (slowest, time) = (delivery.slowest, &self.plan.time);
        let has_job = delivery
            .own(true)
            .any(|taken| taken.holds_key || taken.is_durable && !taken.outcome.found_nothing);
        Routine {
            is_known: true,
            delivery: delivery.shared_with(before, false),
            job: if has_job { delivery.shared_with(before, true) } else { Vec::new() },
            linger: Duration::from_millis(300).max(2 * slowest),
            lag,
            fetch_goes_stale: self.scheduler.routine.fetch_goes_stale,
            silence: time.silence.unwrap_or(Duration::from_secs(1).max(3 * slowest)),
            patience: Duration::from_secs(10).max(10 * slowest)
                + 4 * time.lease.unwrap_or_default(),
            ..Routine::default()
        }
    }

    /// `is_held` picks the steps, by their place, before which the answer is given time to come.
    pub(super) fn deliver_undisturbed(
        &mut self,
        worker: Worker,
        message: Message,
        is_held: impl Fn(usize) -> bool,
    ) -> Result<Delivery, TrialError> {
        self.clear()?;
        if let Some(Counted { name, times, .. }) =
            self.count_now(&[First])?.concat().iter().find(|it| it.times > 0)
        {
            return Err(TrialError::Invalid(format!(
                "effects.{name} counts {times} before any delivery: count only what the handler \
                 does, and not what message.prepare made"
            )));
        }
        self.deliver(worker, message)?;
        for place in 0.. {
            if !self.can_step(worker) {
                break;
            }
            if is_held(place) {
                self.wait(HOLD, |stage| stage.has_acknowledged(worker))?;
            }
            self.step(worker, None)?;
        }
        self.run_to_the_end()?;
        if !self.has_acknowledged(worker) {
            return Err(self.not_acknowledged(worker, message));
        }
        self.actors.has_warmed(worker);
        let slowest =
            self.scheduler.attempts[worker].as_ref().map(|it| it.slowest).unwrap_or_default();

        // A twin need not have every effect, so none is waited for.
        if message != First {
            let counts = self.finish_all_work()?.concat();
            return Ok(Delivery { steps: self.scheduler.taken.clone(), counts, slowest });
        }
        // A relay that polls slowly is not known for one until it has found a message.
        if !self.run_jobs(&[First])? && self.has_fetch() && !is_whole(&self.count_now(&[First])?) {
            let routine = Routine { fetch_goes_stale: true, ..self.scheduler.routine.clone() };
            self.order(Order::Adopt(Box::new(routine)))?;
            self.run_jobs(&[First])?;
        }
        let (since, steps) = (self.world.now(), self.scheduler.taken.len());
        let is_prompt = is_whole(&self.count_now(&[First])?);
        let counts = self.await_effects(&[First], TO_APPEAR)?.concat();
        let delivery = Delivery { steps: self.scheduler.taken.clone(), counts, slowest };
        if !is_prompt && delivery.is_whole() && !self.scheduler.findings.found_a_fetch {
            let waited = self.world.now() - since;
            match delivery.steps.len() == steps {
                true => self.effect_lag = self.effect_lag.max(Duration::from_secs(1) + 3 * waited),
                false => return Ok(Delivery { slowest: slowest.max(waited), ..delivery }),
            }
        }
        Ok(delivery)
    }

    pub(super) fn not_acknowledged(&mut self, worker: Worker, message: Message) -> TrialError {
        // Its last words may follow its answer.
        let _ = self.pause(2 * HOLD);
        let answer =
            self.scheduler.attempts[worker].as_ref().and_then(|attempt| attempt.answer.clone());
        let what = answer.as_ref().map_or("gives no answer", |answer| &answer.words);
        let body = answer.as_ref().and_then(|answer| answer.body.as_deref()).unwrap_or_default();
        let body = self.world.hide(&String::from_utf8_lossy(body));
        let body =
            if body.trim().is_empty() { String::new() } else { format!(" ({})", one_line(&body)) };
        let refusal = self
            .scheduler
            .taken
            .iter()
            .find(|taken| taken.outcome.key_reuse.is_some_and(|it| it != KeyReuse::Repeat));
        let table = table_of(message);
        let fix = match (what.trim_start_matches("answers "), refusal) {
            (_, Some(TakenStep { call, outcome, .. })) => &format!(
                "{} got {}, as it would from Stripe. Give each request a key of its own",
                call.brief, outcome.words
            ),
            ("404" | "405", _) => &format!("Check the method and path in {table}.request"),
            ("400" | "401" | "403" | "422", _) => &format!(
                "Check {table}.body and {table}.headers, and {table}.sign if it checks signatures"
            ),
            (status, _) if status.starts_with('3') => &format!(
                "Give the final path in {table}.request, or list the status in {table}.ack"
            ),
            _ => {
                "Check that worker.env gives it each database as {{NAME.url}}, without TLS, that the \
                 stand-ins reply with what it reads, and that message.prepare makes what it needs"
            }
        };
        self.invalid_with_output(
            worker,
            format!("an undisturbed delivery of [{table}] was not acknowledged: the worker {what}{body}. {fix}"),
        )
    }

    fn check(&mut self, delivery: &Delivery) -> Result<(), TrialError> {
        let length = delivery.own(false).count().max(delivery.own(true).count());
        if length > MAX_STEPS {
            return Err(self.too_many_steps(format!(
                "one delivery took {length} steps, and the limit is {MAX_STEPS}"
            )));
        }
        for (effect, counted) in self.plan.effects.iter().zip(&delivery.counts) {
            let unseen = effect
                .service()
                .filter(|service| !self.scheduler.findings.called.contains(service));
            let (effect_name, happened) = (&effect.name, times(counted.times));
            let why = match unseen.map(|service| &self.plan.services[service].name) {
                // A real HTTP service that the program calls may write to the database itself.
                Some(name) if counted.times != 1 || self.scheduler.findings.called.is_empty() => {
                    format!(
                        "no call to {name} came through its proxy, and {effect_name} happened {happened}. The \
                     program must connect to {{{{{name}}}}}, and not to the service itself: pass that in \
                     worker.env, under the name that the program reads"
                    )
                }
                _ if counted.times == 1 => continue,
                _ => format!(
                    "{effect_name} happened {happened} in one undisturbed delivery, and must happen once. {}",
                    self.advice(effect, counted.times)
                ),
            };
            return Err(self.invalid_with_output(A, why));
        }
        Ok(())
    }

    fn advice(&self, effect: &Effect, times: usize) -> String {
        let fix = match &effect.counter {
            Counter::Query(action) => format!("Check {}", action.key),
            Counter::Mails { .. } => "Check its `to` and `subject`".into(),
            Counter::Requests { route, .. } => {
                format!("Check that it is sent as {}", one_line(&route.written))
            }
        };
        let relay = if times == 0 {
            " If a queue worker or a relay does it, give that as a [consumer]."
        } else {
            ""
        };
        format!("{fix}.{relay} The delivery's steps were:{}\nThat was all", self.steps_by_shape())
    }

    pub(super) fn too_many_steps(&self, why: String) -> TrialError {
        TrialError::Invalid(format!(
            "{why}. List calls that do not matter under `ignore`. Its calls were:{}",
            self.steps_by_shape()
        ))
    }

    /// A line for each shape of step. If those are too many, the most frequent.
    pub(super) fn steps_by_shape(&self) -> String {
        const LINES: usize = 30;
        let steps = &self.scheduler.taken;
        let counts = steps.iter().counts_by(|taken| &taken.name.shape);
        let mut shapes = steps.iter().unique_by(|taken| &taken.name.shape).collect_vec();
        let more = shapes.len().saturating_sub(LINES);
        if more > 0 {
            shapes.sort_by_key(|taken| usize::MAX - counts[&taken.name.shape]);
        }
        let line = |taken: &&TakenStep| {
            format!("\n  {:>4} × {}", counts[&taken.name.shape], one_line(&taken.call.brief))
        };
        let rest = (more > 0).then(|| format!("\n  and {more} more kinds"));
        shapes.iter().take(LINES).map(line).chain(rest).collect()
    }

    pub(super) fn invalid_with_output(&mut self, worker: Worker, why: String) -> TrialError {
        let printed = self.take_output(worker);
        let routes = routes_asked_for(self.plan, &self.scheduler.findings.routes);
        TrialError::Invalid(why + &quote(&self.world.hide(&printed)) + routes.trim_end())
    }
}
