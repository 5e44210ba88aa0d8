//! Whole trials in a [`simulated`] world.

mod simulated;

use std::collections::BTreeSet;
use std::time::Duration;

use self::simulated::Op::*;
use self::simulated::{EFFECT, Handler, Op, Simulated};
use super::plan::Plan;
use super::scheduler::{ActorId, Role};
use super::stage::{LiveStage, Rehearsed};
use super::world::World;
use super::{races, rounds, suite};
use crate::trial::error::TrialError;
use crate::trial::moves::Message;
use crate::trial::moves::Move::{Run, Steps};
use crate::trial::moves::Worker::{A, B};
use crate::trial::report::Report;
use crate::trial::scenarios::DUPLICATE;
use crate::trial::schedule::play;
use crate::trial::stage::Stage;

fn plan(more: &str) -> Plan {
    let text = r#"
        worker.run = "serve {{port}}"
        services.db = "postgres://127.0.0.1/shop"
        message.request = "POST /{{key}}"
        effects.row = { on = "db", count = "SELECT {{key}}" }"#;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), format!("{more}{text}")).unwrap();
    Plan::read(file.path(), false).unwrap()
}

fn handler(ops: &[Op]) -> Handler {
    Handler { ops: ops.into(), ..Handler::default() }
}

fn trial(handler: Handler) -> Result<Report, TrialError> {
    let tables = [("twin", &handler.twin), ("later", &handler.later)];
    let given = tables.iter().filter(|(_, ops)| !ops.is_empty());
    let more: String = given.map(|(name, _)| format!("message.{name}.body = '{name}'\n")).collect();
    trial_with(&more, handler)
}

fn trial_with(more: &str, handler: Handler) -> Result<Report, TrialError> {
    rounds::run(&mut LiveStage::new(&plan(more), Simulated::new(handler)), None, &|_| ())
}

/// The verdict, the schedule that shows it, and its cause.
fn found(handler: Handler) -> String {
    let Report { verdict, replay, cause, .. } = trial(handler).unwrap();
    format!("{verdict} {} {}", replay.unwrap_or_default(), cause.map_or("", |it| it.word))
        .trim()
        .into()
}

const INBOX: [Op; 4] = [Begin, Claim(1, 1), Insert(EFFECT), Commit];

#[test]
fn each_kind_of_fault_gets_its_verdict_and_its_cause() {
    for (ops, expected) in [
        (&INBOX[..], "once"),
        (&[Insert(EFFECT)], "duplicated A,send-B missing-constraint"),
        (&[SkipIfIn(EFFECT, 1), Insert(EFFECT)], "duplicated A1,send-B,B check-then-act"),
        (&[Claim(1, 1), Insert(EFFECT)], "lost A1,fail record-before-effect"),
    ] {
        assert_eq!(found(handler(ops)), expected, "{ops:?}");
    }
}

#[test]
fn a_call_keeps_failing_until_the_clients_own_retries_are_used_up() {
    let swallowing = Handler { retries: 2, swallows_errors: true, ..handler(&[Claim(EFFECT, 0)]) };
    assert_eq!(found(swallowing.clone()), "lost always-fail early-ack");
    assert_eq!(found(Handler { swallows_errors: false, ..swallowing.clone() }), "once");
    // One that never gives up is let through in the end.
    assert_eq!(found(Handler { retries: usize::MAX, ..swallowing }), "once");
}

#[test]
fn a_duplicate_follows_a_delivery_that_was_acknowledged_in_spite_of_an_error() {
    let ops = [Begin, Claim(1, 9), Begin, Insert(EFFECT), Commit];
    let loses_its_claim = Handler { goes_on_after: Some(1), ..handler(&ops) };
    assert_eq!(found(loses_its_claim), "duplicated fail,A,send-B effect-before-record");
}

#[test]
fn the_cause_of_a_race_is_the_check_that_turns_a_repeat_away() {
    // Tables 2 and 3 are looked at and written too, but decide nothing.
    let ops = [
        SkipIfIn(2, 0),
        SkipIfIn(1, 9),
        SkipIfIn(3, 0),
        Insert(2),
        Insert(3),
        Insert(EFFECT),
        Insert(1),
    ];
    let why = trial(handler(&ops)).unwrap().cause.unwrap().why;
    assert!(why.ends_with("(db: SkipIfIn(1, 9))"), "{why}");
}

#[test]
fn a_long_handlers_report_fits_a_screen_and_its_replay_is_whole() {
    let reads = (10..70).map(|table| SkipIfIn(table, 0));
    let ops: Vec<_> =
        [SkipIfIn(EFFECT, 99)].into_iter().chain(reads).chain([Insert(EFFECT)]).collect();
    let report = trial(handler(&ops)).unwrap();
    let text = report.to_string();
    assert!(text.lines().count() < 50 && text.contains("(… 60 more steps)"), "{text}");
    assert!(
        text.contains("SkipIfIn(0, 99)") && text.contains("!! row happens a second time"),
        "{text}"
    );
    assert!(format!("{report:#}").lines().count() > 2 * 60);
}

#[test]
fn a_delivery_of_too_many_steps_has_its_calls_listed_by_shape() {
    let ops = [vec![SkipIfIn(5, 0); 500], vec![Claim(EFFECT, 0)]].concat();
    let why = trial(handler(&ops)).unwrap_err().to_string();
    assert!(why.contains("took 501 steps") && why.contains(" 500 × db: SkipIfIn(5, 0)\n"), "{why}");
}

#[test]
fn a_twin_is_tried_against_the_message_in_both_orders() {
    for (twin, expected) in [
        (&INBOX[..], "once"),
        // Each way stops its own repeats only.
        (&[Begin, Claim(2, 1), Insert(EFFECT), Commit], "duplicated A,twin-B missing-constraint"),
        // It is safe after the message, but leaves nothing that would stop one after it.
        (
            &[SkipIfIn(1, 1), Insert(EFFECT)],
            "duplicated twin-A,A,send-B,B,twin-B missing-constraint",
        ),
        (
            &[Begin, SkipIfIn(1, 2), Insert(1), Insert(EFFECT), Commit],
            "duplicated A1,twin-B,B check-then-act",
        ),
        (&[Claim(1, 1), Insert(EFFECT)], "lost twin-A,A1,fail record-before-effect"),
    ] {
        assert_eq!(found(Handler { twin: twin.into(), ..handler(&INBOX) }), expected, "{twin:?}");
    }
    let idle = Handler { twin: vec![SkipIfIn(1, 0)], ..handler(&INBOX) };
    assert!(trial(idle).unwrap_err().to_string().contains("had none of the effects"));
}

#[test]
fn a_repeat_after_the_later_message_must_change_no_count() {
    let with = |ops: &[Op], later: &[Op]| Handler { later: later.into(), ..handler(ops) };
    assert_eq!(found(with(&INBOX, &[Delete(EFFECT)])), "once");
    // Alone, this handler is sound. After a refund, it confirms again.
    let confirms = [Claim(EFFECT, 0)];
    assert_eq!(found(handler(&confirms)), "once");
    let report = trial(with(&confirms, &[Delete(EFFECT)])).unwrap();
    assert_eq!(report.replay.as_deref(), Some("A,later-B,B,send-A"));
    let text = report.to_string();
    assert!(
        text.contains("!! the repeat changes row") && text.contains("row from 0 to 1"),
        "{text}"
    );
    // A count may also fall, where the later message left it as it was.
    let deletes = [SkipUnlessIn(2, 2), Delete(EFFECT), SkipIfIn(2, 1), Claim(EFFECT, 0)];
    assert!(trial(with(&deletes, &[Insert(2)])).unwrap().to_string().contains("row from 1 to 0"));
}

#[test]
fn a_later_message_that_no_count_sees_earns_no_pass() {
    let ops = [Claim(EFFECT, 0), Claim(2, 0)];
    let unseen = Handler { later: vec![Delete(2)], ..handler(&ops) };
    let why = trial(unseen).unwrap_err().to_string();
    assert!(why.contains("db: Claim(2, 0)") && why.contains(r#"waive = ["later"]"#), "{why}");
    let dropped = Handler { later: INBOX.into(), ..handler(&INBOX) };
    assert!(trial(dropped).unwrap_err().to_string().contains("an event id of its own"));
}

#[test]
fn a_pass_does_not_assume_that_github_redelivers() {
    let github = "message.sign = { scheme = 'github', secret = 'hunter2' }\n";
    let why = trial_with(github, handler(&INBOX)).unwrap_err().to_string();
    assert!(why.contains("does not redeliver") && why.contains(r#"["redelivery"]"#), "{why}");
    let waived = format!("waive = ['redelivery']\n{github}");
    assert_eq!(trial_with(&waived, handler(&INBOX)).unwrap().waived, ["redelivery"]);
    let report = trial_with(&waived, handler(&[Claim(1, 1), Insert(EFFECT)])).unwrap();
    assert!(report.to_string().contains("(GitHub does not try again"), "{report}");
}

#[test]
fn a_spares_call_is_not_sent_if_its_client_has_hung_up() {
    for (hangs_up, rows) in [(false, 1), (true, 0)] {
        let plan = plan("");
        let mut stage = LiveStage::new(&plan, Simulated::new(handler(&[Insert(EFFECT)])));
        stage.keep_spares(Some(Role::Server)).unwrap();
        let spare = ActorId(1);
        stage.world.send(spare, Message::First).unwrap();
        stage.pause(Duration::from_millis(1)).unwrap();
        if hangs_up {
            stage.world.hang_up(spare);
        }
        // This puts the spare to work.
        stage.poll(A).unwrap();
        if stage.can_step(A) {
            stage.step(A, None).unwrap();
        }
        assert_eq!(stage.world.count(Message::First, 0).unwrap().times, rows);
    }
}

fn random_handler(random: &mut fastrand::Rng) -> Vec<Op> {
    let mut ops: Vec<Op> = std::iter::repeat_with(|| {
        let (table, skip) = (random.u8(1..=3), random.usize(0..=3).pow(2));
        match random.u8(..10) {
            0..=2 => SkipIfIn(table, skip),
            3 => SkipUnlessIn(table, skip.min(1)),
            4 => Claim(table, skip),
            5 | 6 => Insert(table),
            7 => Delete(table),
            8 => Begin,
            _ => Commit,
        }
    })
    .take(6)
    .collect();
    ops.insert(random.usize(3..=ops.len()), Insert(EFFECT));
    ops
}

/// It compares more than the worst verdict: every verdict, and all that each worker saw on its way.
#[test]
fn skipping_orders_that_commute_never_changes_a_verdict() {
    let seeds = std::env::var("CAIRN_TEST_SEEDS").map_or(100, |it| it.parse().unwrap());
    let (plan, mut skipped, mut needed_both_to_yield) = (plan(""), 0, 0);
    for seed in 0..seeds {
        let ops = random_handler(&mut fastrand::Rng::with_seed(seed));
        let mut stage = LiveStage::new(&plan, Simulated::new(handler(&ops)));
        // A handler that skips its effect when undisturbed is no subject for a trial.
        let Ok(Rehearsed::Ready { .. }) = stage.rehearse(Default::default()) else { continue };
        let a: Vec<_> =
            stage.scheduler.routine.delivery.iter().map(|step| step.access.clone()).collect();
        let mut race = |i, j| {
            let played =
                play(&mut stage, &[Steps(A, i), DUPLICATE, Steps(B, j), Run(A)], false).unwrap();
            let history = |worker| {
                let own = stage.scheduler.taken.iter().filter(|step| step.worker == worker);
                own.map(|step| (step.name.clone(), step.outcome.found_nothing)).collect::<Vec<_>>()
            };
            let outcome = (played.judged.verdict, BTreeSet::from([history(A), history(B)]));
            (outcome, suite::race_played(&stage.scheduler.taken, played.taken[2]))
        };
        let (outcomes, whole): (BTreeSet<_>, Vec<_>) =
            (0..a.len()).map(|i| race(i, usize::MAX)).unzip();
        let (mut reduced, mut every) = (outcomes.clone(), outcomes.clone());
        for (i, j) in itertools::iproduct!(0..a.len(), 1..=ops.len()) {
            every.insert(race(i, j).0);
            skipped += usize::from(i > 0 && j < whole[i].b_first.len());
        }
        races::play_the_rest(&a, &whole, &mut |i, j| {
            let (outcome, played) = race(i, j);
            reduced.insert(outcome);
            skipped -= 1;
            Ok(Some(played))
        })
        .unwrap();
        // With B first and A not yet begun, the two only swap their names. The mirror of "A takes
        // every step" is a plain repeat, which is a scenario of its own.
        reduced.insert(race(a.len(), usize::MAX).0);
        assert!(every.is_subset(&reduced), "seed {seed}: {ops:?}");
        needed_both_to_yield += usize::from(every.len() > outcomes.len() + 1);
    }
    // Or the comparison would show nothing.
    assert!(skipped > 100 && needed_both_to_yield > 0, "{skipped} {needed_both_to_yield}");
}
