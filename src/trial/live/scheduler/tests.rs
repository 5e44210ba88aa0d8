//! The scheduler on traces: short ones that each show a rule, and whole ones from real trials.

use super::*;
use crate::trial::live::call::{Outcome, Purpose};
use crate::trial::live::stage::TraceLine;
use crate::trial::moves::Message;
use crate::trial::moves::Worker::{A, B};

/// Each worker has a server, whose actor's id is its own place.
#[derive(Default)]
struct Bench {
    scheduler: Scheduler,
    now: Duration,
    calls: u64,
}

fn server(worker: Worker) -> ActorId {
    ActorId(worker as u64)
}

impl Bench {
    fn new() -> Self {
        let mut bench = Self::default();
        for worker in Worker::BOTH {
            bench.order(Order::Join {
                actor: server(worker),
                role: Role::Server,
                worker: Some(worker),
            });
            bench.hear(Event::Listening(server(worker)));
        }
        bench
    }

    fn hear(&mut self, event: Event) -> Vec<Command> {
        self.scheduler.handle(self.now, event)
    }

    fn order(&mut self, order: Order) -> Vec<Command> {
        self.hear(Event::Order(order))
    }

    fn wait(&mut self, milliseconds: u64) -> Vec<Command> {
        self.now += Duration::from_millis(milliseconds);
        self.hear(Event::Tick)
    }

    fn deliver(&mut self, worker: Worker) {
        self.order(Order::Deliver { worker, actor: Some(server(worker)), message: Message::First });
    }

    /// Sends a call, whose text says what it is, and returns whether it was let go at once.
    fn call(&mut self, worker: Worker, text: &str) -> bool {
        self.calls += 1;
        let purpose = match text.split(' ').next() {
            Some("COMMIT") => Purpose::Commit,
            Some("SELECT") => Purpose::Read,
            _ => Purpose::Write,
        };
        let id = CallId(self.calls);
        let commands = self.hear(Event::Call(Box::new(Call {
            id,
            actor: server(worker),
            session: SessionId(worker as u64),
            service: 0,
            purpose,
            shapes: vec![text.into()],
            shown: text.into(),
            brief: text.into(),
            access: Access::to("db/", purpose),
            holds: if text.contains("key") { Holds::Key } else { Holds::NoKey },
            is_ignored: text.contains("ignored"),
            waits: false,
            can_overlap: false,
            countable: None,
        })));
        commands.iter().any(|command| matches!(command, Command::Release(it) if it.call == id))
    }

    /// Answers the last call.
    fn reply(&mut self, holds: Holds, in_transaction: bool) {
        let outcome =
            if holds == Holds::Key { Outcome::new("1 row") } else { Outcome::nothing("no rows") };
        self.hear(Event::Reply(Reply { call: CallId(self.calls), outcome, holds, in_transaction }));
    }

    fn step(&mut self, worker: Worker, fault: Option<Fault>) -> Vec<Command> {
        self.order(Order::Step { worker, fault, lasting: false, hold_reply: false })
    }

    /// Sends a call so often while idle.
    fn idle(&mut self, text: &str, times: usize) {
        for _ in 0..times {
            assert!(self.call(A, text));
            self.reply(Holds::NoKey, false);
            self.wait(100);
        }
    }

    /// Has A take these steps, and makes them the usual ones.
    fn rehearse(&mut self, steps: &[&str]) {
        self.deliver(A);
        for text in steps {
            assert!(!self.call(A, text));
            self.step(A, None);
            self.reply(Holds::NoKey, false);
        }
        let delivery = self.scheduler.taken.iter().map(UsualStep::from).collect();
        self.order(Order::Adopt(Box::new(Routine {
            is_known: true,
            delivery,
            ..Routine::default()
        })));
        self.order(Order::Open);
    }
}

#[test]
fn a_call_is_background_only_once_it_has_recurred() {
    for (times, is_background) in [(1, false), (2, true)] {
        let mut bench = Bench::new();
        bench.idle("SELECT settings", times);
        bench.deliver(A);
        assert_eq!(bench.call(A, "SELECT settings"), is_background, "sent {times} times");
    }
}

#[test]
fn each_call_of_a_transaction_is_decided_by_itself() {
    for opening in ["SELECT settings", "SELECT ignored"] {
        let mut bench = Bench::new();
        bench.idle("SELECT settings", 2);
        bench.deliver(A);
        // The last three are in a transaction that has had a step.
        for (text, is_step) in [
            (opening, false),
            ("SELECT key", true),
            ("SELECT settings", true),
            ("INSERT ignored", false),
            ("COMMIT", true),
        ] {
            assert_eq!(bench.call(A, text), !is_step, "{text}");
            if is_step {
                bench.step(A, None);
            }
            assert!(!bench.scheduler.findings.ignored_a_write || !text.starts_with("SELECT"));
            bench.reply(Holds::NoKey, text != "COMMIT");
        }
        assert!(bench.scheduler.findings.ignored_a_write);
    }
}

#[test]
fn a_poll_that_finds_the_message_is_parked_until_the_schedule_lets_it_look() {
    let mut bench = Bench::new();
    bench.idle("UPDATE outbox", 2);
    bench.deliver(A);
    assert!(bench.call(B, "UPDATE outbox"));
    bench.reply(Holds::Key, false);
    assert!(bench.scheduler.findings.found_a_fetch);

    bench.order(Order::Open);
    bench.deliver(A);
    assert!(!bench.call(B, "UPDATE outbox"));
    assert_eq!(bench.scheduler.status(B), Some(Status::Done));
    bench.order(Order::Poll { worker: B, actor: server(B) });
    assert_eq!(bench.scheduler.next_step(B).unwrap().brief, "UPDATE outbox");
}

#[test]
fn a_parked_fetch_that_its_client_has_given_up_never_takes_a_job() {
    let mut bench = Bench::new();
    bench.idle("UPDATE outbox", 2);
    bench.deliver(A);
    bench.call(B, "UPDATE outbox");
    bench.reply(Holds::Key, false);
    bench.order(Order::Open);
    assert!(!bench.call(B, "UPDATE outbox"));
    let dropped = Release { fault: Some(Fault::Refused), ..Release::unheld(CallId(bench.calls)) };
    assert_eq!(bench.hear(Event::HungUp(SessionId(B as u64))), [Command::Release(dropped)]);
}

#[test]
fn a_heartbeat_does_not_shift_a_fault_and_is_not_overlooked() {
    let mut bench = Bench::new();
    bench.rehearse(&["SELECT key", "INSERT key"]);
    bench.deliver(A);
    assert!(!bench.call(A, "SELECT key"));
    bench.step(A, None);
    bench.reply(Holds::NoKey, false);
    assert!(bench.call(A, "UPDATE beat key"));
    bench.reply(Holds::NoKey, false);
    assert!(!bench.call(A, "INSERT key"));

    let failed = Release { fault: Some(Fault::Error), ..Release::unheld(CallId(bench.calls)) };
    assert_eq!(bench.step(A, Some(Fault::Error)), [Command::Release(failed)]);
    assert_eq!(bench.scheduler.reached(), Some(1));
    assert_eq!(bench.scheduler.findings.unusual, ["UPDATE beat key".to_owned()].into());
}

#[test]
fn a_worker_is_not_taken_for_silent_while_it_wants_a_core() {
    let mut bench = Bench::new();
    bench.deliver(A);
    assert!(!bench.call(A, "SELECT key"));
    bench.deliver(B);
    let mut pause = bench.scheduler.routine.silence.as_millis() as u64;
    for (is_busy, status) in [(true, None), (false, Some(Status::Silent))] {
        let [Command::AskBusy { worker: B, asked, .. }] = bench.wait(pause)[..] else { panic!() };
        bench.hear(Event::Busy { worker: B, is_busy, asked });
        assert_eq!(bench.scheduler.status(B), status);
        pause = 100;
    }
}

#[test]
fn a_stalled_workers_polls_wait_too() {
    let mut bench = Bench::new();
    bench.idle("UPDATE heartbeat", 2);
    bench.deliver(A);
    bench.order(Order::Stall(A));
    assert!(!bench.call(A, "UPDATE heartbeat"));
    assert_eq!(bench.order(Order::Wake), [Command::Release(Release::unheld(CallId(bench.calls)))]);
}

/// Plays a trace that `CAIRN_TRIAL_TRACE` wrote. Returns the lines of its last schedule.
fn replay(trace: &str) -> Vec<String> {
    let mut scheduler = Scheduler::default();
    for (number, line) in trace.lines().enumerate() {
        let TraceLine { microseconds, event, commands, statuses } =
            serde_json::from_str(line).unwrap();
        let given = scheduler.handle(Duration::from_micros(microseconds), event);
        let now = Worker::BOTH.map(|worker| scheduler.status(worker));
        assert_eq!((given, now), (commands, statuses), "line {}", number + 1);
    }
    let line = |step: &crate::trial::Step| {
        let words =
            step.brief.iter().cloned().chain(step.note.iter().map(|note| format!("({note})")));
        words.fold(format!("{:?}", step.worker), |line, words| line + " " + &words)
    };
    scheduler.transcript.steps.iter().map(line).collect()
}

/// The Go inbox, with `--replay=A1,send-B,B,kill`.
#[test]
fn a_recorded_race_on_postgresql_blocks_until_the_crash() {
    assert_eq!(
        replay(include_str!("traces/inbox.jsonl")),
        [
            "A db: INSERT inbox ON CONFLICT DO NOTHING (1 row)",
            "B db: INSERT inbox ON CONFLICT DO NOTHING (blocked)",
            "A (is killed)",
            "B (unblocked: 1 row)",
            "B db: INSERT shipments (1 row)",
            "B db: COMMIT",
            "B (answers 200: acknowledged)",
        ]
    );
}

/// The sound consumer of a Redis stream, with `--replay=A,poll-A,A1,kill`.
#[test]
fn a_recorded_job_comes_back_after_its_consumers_crash() {
    let lines = replay(include_str!("traces/stream.jsonl"));
    let wanted = [
        "A (consumer C takes the job)",
        "A (is killed)",
        "B (10 minutes later)",
        "mail: POST /send (200)",
        "XACK",
    ];
    let mut rest = lines.iter();
    assert!(wanted.iter().all(|words| rest.any(|line| line.contains(words))), "{lines:#?}");
}
