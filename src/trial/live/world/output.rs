//! The end of what a program prints. The rest is thrown away as it comes, so a program that prints
//! without pause fills neither memory nor a disk.

use std::collections::VecDeque;
use std::io::{self, PipeWriter, Write};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use parking_lot::Mutex;

const MAX_BYTES: usize = 64 * 1024;
/// How long a dead program's last words get to come through.
const TO_CLOSE: Duration = Duration::from_secs(1);

pub struct Output {
    tail: Tail,
    /// Its sender is dropped once every writer has closed the pipe.
    closed: Receiver<()>,
}

#[derive(Clone, Default)]
struct Tail(Arc<Mutex<VecDeque<u8>>>);

impl Write for Tail {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut tail = self.0.lock();
        tail.extend(bytes);
        let over = tail.len().saturating_sub(MAX_BYTES);
        tail.drain(..over);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output {
    pub fn pipe() -> io::Result<(Self, PipeWriter)> {
        let ((mut reader, writer), (open, closed), tail) =
            (io::pipe()?, channel(), Tail::default());
        let mut kept = tail.clone();
        std::thread::Builder::new().spawn(move || {
            let _ = io::copy(&mut reader, &mut kept);
            drop(open);
        })?;
        Ok((Self { tail, closed }, writer))
    }

    pub fn take(&self) -> String {
        let bytes = Vec::from(std::mem::take(&mut *self.tail.0.lock()));
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// For a program that has ended.
    pub fn finish(self) -> String {
        let _ = self.closed.recv_timeout(TO_CLOSE);
        self.take()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_end_is_kept() {
        let (output, mut program) = Output::pipe().unwrap();
        program.write_all(&vec![b'.'; 50 * MAX_BYTES]).unwrap();
        assert!(output.tail.0.lock().len() <= MAX_BYTES);
        program.write_all(b"last words").unwrap();
        drop(program);
        let kept = output.finish();
        assert!(kept.len() == MAX_BYTES && kept.ends_with(".last words"));
    }
}
