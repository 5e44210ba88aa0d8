//! Retries, the outbox and dead letters.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use cairn::identity::Identity;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::proxy::{Answer, Proxy};
use super::{User, lessons, moderated};
use crate::support::{
    Agent, Http, Launch, PATIENCE, Server, attestation, files_holding, name_of, postmortem, record,
    vouch,
};

#[test]
fn what_could_not_be_sent_waits_in_the_outbox() {
    let (server, down) = (Server::start(), Arc::new(AtomicBool::new(true)));
    let (real, is_down) = (Http::clone(&server), down.clone());
    let proxy = Proxy::start(move |it| if is_down.load(SeqCst) { None } else { it.forward(&real) });
    let user = User::named("Ada", &proxy.url);
    let file = user.write("a.json", postmortem("Kept").to_string());
    user.write("b.json", postmortem("Unwanted").to_string());
    for _ in 0..2 {
        let ran = user.run(&["publish", "a.json", "b.json", "--retries", "1"]).expect(3);
        ran.warns("trying again").warns("2 records wait in the outbox");
    }
    std::fs::remove_file(file).unwrap();
    user.run(&["outbox"]).expect(0).says("waiting").says("Kept").says("Unwanted");
    user.run(&["outbox", "drop"]).expect(2);
    user.run(&["outbox", "drop", &name_of(&postmortem("Unwanted"))[..8]]).expect(0);

    down.store(false, SeqCst);
    user.run(&["outbox", "send"]).expect(0).says("published").warns("as Ada");
    assert_eq!(server.titles(""), ["Kept"]);
    assert_eq!(user.run(&["outbox"]).expect(0).stdout, "");
}

#[test]
fn a_refusal_is_a_dead_letter_until_it_is_sent_again() {
    let root = Agent::new("root");
    let server = Server::with(&["--admit", &root.did()]);
    let (user, draft) = (User::named("Ada", &server.url), postmortem("Charged twice"));
    let identity = Identity::from_pem(&user.read("home/identity.key")).unwrap();
    let ada = Agent { name: "ada".into(), identity };
    user.write("a.json", draft.to_string());
    user.run(&["publish", "a.json"]).expect(1).warns("not-admitted").warns("cairn vouch");
    let dead = user.json(&["outbox", "list"]);
    assert_eq!((&dead["state"], &dead["problem"]["status"]), (&json!("dead"), &json!(403)));

    root.publish_all(&server, [root.profile(), vouch(&server, &ada)]);
    server.storing_nothing(|| user.run(&["outbox", "send"]).expect(0));
    user.run(&["outbox", "send", "--dead"]).expect(0).says(&name_of(&draft));
    assert!(user.kept("dead").is_empty());
}

#[test]
fn a_text_that_was_taken_down_is_not_kept() {
    let (server, moderator) = moderated(Launch::new());
    let (draft, user) = (postmortem("Zebulon did it"), User::named("Ada", &server.url));
    let stranger = user.key_file(&Agent::new("undeclared"));
    user.write("a.json", draft.to_string());
    user.run(&["publish", "a.json", "--key", &stranger]).expect(1).warns("is kept");
    let [path] = &files_holding(&user.home(), "Zebulon")[..] else { panic!("one dead letter") };
    let letter = std::fs::read_to_string(path).unwrap();

    let name = Agent::declared("bob", &server).publish(&server, &draft).name.to_string();
    let key = user.key_file(&moderator);
    user.run(&["takedown", &name, "--reason", "personal-data", "--key", &key]).expect(0);
    user.run(&["publish", "a.json"]).expect(1).warns("taken-down").lacks("is kept");
    assert!(files_holding(&user.home(), "Zebulon").is_empty());

    // As release 0.2 left it.
    std::fs::write(path, letter.replace("problems/undeclared", "problems/taken-down")).unwrap();
    user.run(&["outbox"]).expect(0).lacks("Zebulon");
    assert!(files_holding(&user.home(), "Zebulon").is_empty());
}

#[test]
fn retry_after_is_honoured() {
    let (server, arrivals) = (Server::start(), Arc::new(Mutex::new(Vec::new())));
    let (real, seen) = (Http::clone(&server), arrivals.clone());
    let proxy = Proxy::start(move |request| {
        seen.lock().push(Instant::now());
        match seen.lock().len() {
            1 => Some(Answer { headers: "Retry-After: 1\r\n".into(), ..Answer::new(429, "") }),
            2 => Some(Answer::new(502, "<html>Bad Gateway</html>")),
            _ => request.forward(&real),
        }
    });
    let user = User::named("Ada", &proxy.url);
    user.write("a.json", postmortem("Patient").to_string());
    user.run(&["publish", "a.json"]).expect(0).warns("429").warns("502");
    let arrivals = arrivals.lock();
    assert!(arrivals[1] - arrivals[0] >= Duration::from_secs(1));
    assert_eq!(server.titles(""), ["Patient"]);
}

#[test]
fn a_record_that_is_put_off_does_not_kill_those_that_need_it() {
    let (server, first) = (Server::start(), AtomicBool::new(true));
    let real = Http::clone(&server);
    let refusal = |status: u16, code: &str| {
        let problem = json!({"type": code, "title": "", "status": status, "detail": ""});
        json!({"status": status, "problem": problem})
    };
    let proxy = Proxy::start(move |request| {
        let results = [refusal(429, "rate-limited"), refusal(409, "unknown-subject")];
        let put_off = Answer::new(200, json!({"results": results}).to_string());
        if request.path == "/api/batch" && first.swap(false, SeqCst) {
            Some(put_off)
        } else {
            request.forward(&real)
        }
    });
    let (user, lesson) = (User::named("Ada", &proxy.url), postmortem("Subject"));
    user.write("a.json", lesson.to_string());
    user.write("b.json", attestation(record(&lesson).name(), "confirmed").to_string());
    user.run(&["publish", "a.json", "b.json"]).expect(0).warns("2 published");
}

#[test]
fn a_receipt_for_something_else_is_not_kept() {
    let server = Server::start();
    let (real, ada) = (Http::clone(&server), Agent::declared("ada", &server));
    let (ours, other) = (name_of(&postmortem("Ours")), name_of(&postmortem("Other")));
    let proxy =
        Proxy::start(move |it| Some(it.forward(&real)?.edit(|text| text.replace(&ours, &other))));
    let user = User::holding(&ada, &proxy.url);
    user.write("a.json", postmortem("Ours").to_string());
    user.run(&["publish", "a.json"]).expect(1).warns("the receipt is not for what was sent");
    assert_eq!((user.kept("outbox").len(), user.kept("receipts").len()), (1, 0));
}

#[derive(Clone, Copy)]
enum Fault {
    Pass,
    DropRequest,
    DropReply,
    Duplicate,
    KillBeforeCommit,
    KillAfterCommit,
    KillAfterReply,
}

#[test]
fn a_thousand_publishes_through_a_lossy_proxy_are_a_thousand_entries() {
    use Fault::*;
    const FAULTS: [Fault; 7] = [
        Pass,
        DropRequest,
        DropReply,
        Duplicate,
        KillBeforeCommit,
        KillAfterCommit,
        KillAfterReply,
    ];

    let server = Server::start();
    let ada = Agent::declared("ada", &server);
    let doomed = Arc::new(AtomicBool::new(false));
    let dealt = Arc::new(FAULTS.map(|_| AtomicUsize::new(0)));
    let (real, doom, tally) = (Http::clone(&server), doomed.clone(), dealt.clone());
    let dice = Mutex::new(fastrand::Rng::with_seed(7));
    let proxy = Proxy::start(move |request| {
        if request.method == "GET" {
            return request.forward(&real);
        }
        let fault = FAULTS[dice.lock().usize(..FAULTS.len())];
        tally[fault as usize].fetch_add(1, SeqCst);
        let sends = match fault {
            DropRequest | KillBeforeCommit => 0,
            Duplicate => 2,
            _ => 1,
        };
        let reply = std::thread::scope(|threads| {
            let copies: Vec<_> =
                (0..sends).map(|_| threads.spawn(|| request.forward(&real))).collect();
            copies.into_iter().filter_map(|copy| copy.join().unwrap()).next_back()
        });
        doom.fetch_or(matches!(fault, KillBeforeCommit | KillAfterCommit | KillAfterReply), SeqCst);
        reply.filter(|_| !matches!(fault, DropReply | KillAfterCommit))
    });

    let (user, mut kills) = (User::holding(&ada, &proxy.url), 0);
    for round in 0..40 {
        for (number, draft) in lessons(round * 25..(round + 1) * 25).enumerate() {
            user.write(&format!("next/{number}.json"), draft.to_string());
        }
        // After a kill the files are not read again: only the outbox can finish the job.
        let mut args = ["publish", "next"];
        while !finishes(&user, &args, &doomed) {
            (args, kills) = (["outbox", "send"], kills + 1);
        }
    }

    println!("{kills} kills; requests by fault: {dealt:?}");
    assert!(kills > 0 && dealt.iter().all(|count| count.load(SeqCst) > 0));
    let logged: Vec<Value> = server.feed().split_off(1);
    assert_eq!(logged.len(), 1_000);
    let entries: BTreeSet<String> = logged.iter().map(|line| line["entry"].to_string()).collect();
    assert_eq!(BTreeSet::from_iter(user.kept("receipts")), entries);
    assert!(user.kept("outbox").is_empty() && user.kept("dead").is_empty());
}

/// Runs a command, and kills it if it is doomed first.
fn finishes(user: &User, args: &[&str], doomed: &AtomicBool) -> bool {
    doomed.store(false, SeqCst);
    let mut command = user.command(args);
    command.env("CAIRN_RETRIES", "20").stdout(Stdio::null()).stderr(Stdio::null());
    let (mut child, began) = (command.spawn().unwrap(), Instant::now());
    while child.try_wait().unwrap().is_none() && !doomed.load(SeqCst) && began.elapsed() < PATIENCE
    {
        std::thread::sleep(Duration::from_millis(2));
    }
    child.kill().unwrap();
    let code = child.wait().unwrap().code();
    assert!(code == Some(0) || (code.is_none() && doomed.load(SeqCst)), "{args:?} gave {code:?}");
    code.is_some()
}
