//! Ctrl-C during a trial.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, process, thread};

use tokio::signal::unix::{SignalKind, signal};

use crate::cli::output;

/// While `work` runs, a signal only asks it to stop, so that it can remove what it has made.
pub fn interruptibly<T>(work: impl FnOnce(&AtomicBool) -> T) -> io::Result<T> {
    static CANCEL: AtomicBool = AtomicBool::new(false);
    static WORKING: AtomicBool = AtomicBool::new(true);

    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let [mut interrupt, mut terminate, mut hangup] = {
        let _context = runtime.enter();
        [
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::hangup())?,
        ]
    };
    // tokio cannot remove a signal handler. So this thread stays, and once `work` is done it exits
    // the process on a signal, as the default handler would.
    thread::spawn(move || {
        loop {
            runtime.block_on(async {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                    _ = hangup.recv() => {}
                }
            });
            if !WORKING.load(Ordering::Relaxed) {
                process::exit(1);
            }
            CANCEL.store(true, Ordering::Relaxed);
            output::notice("stopping, and removing what the trial has made");
        }
    });
    let done = work(&CANCEL);
    WORKING.store(false, Ordering::Relaxed);
    Ok(done)
}
