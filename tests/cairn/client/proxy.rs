//! A loopback server that answers as a test tells it to, usually by asking a real one.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::{Http, Reply};

pub struct Request {
    pub method: String,
    pub path: String,
    /// The request's first line, and its headers.
    pub head: Vec<String>,
    pub body: Vec<u8>,
}

impl Request {
    /// `name` is in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// `None` if the server is down.
    pub fn forward(&self, to: &Http) -> Option<Answer> {
        let Reply { status, bytes, .. } = to.attempt(&self.method, &self.path, &self.body).ok()?;
        Some(Answer { status, headers: String::new(), body: bytes })
    }
}

pub struct Answer {
    pub status: u16,
    /// Whole lines.
    pub headers: String,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: String::new(), body: body.into() }
    }

    /// Changes a body that is text.
    pub fn edit(self, change: impl Fn(&str) -> String) -> Self {
        match str::from_utf8(&self.body) {
            Ok(text) => Self { body: change(text).into(), ..self },
            Err(_) => self,
        }
    }
}

pub struct Proxy {
    pub url: String,
    closed: Arc<AtomicBool>,
}

impl Proxy {
    /// Where `answer` gives `None`, the connection is closed without a reply.
    pub fn start(answer: impl Fn(&Request) -> Option<Answer> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (answer, closed) = (Arc::new(answer), Arc::new(AtomicBool::new(false)));
        let open = {
            let closed = closed.clone();
            move |_: &_| !closed.load(Ordering::SeqCst)
        };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(open) {
                let answer = answer.clone();
                std::thread::spawn(move || serve(stream, &*answer));
            }
        });
        Self { url, closed }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.url.trim_start_matches("http://"));
    }
}

fn serve(mut stream: TcpStream, answer: &dyn Fn(&Request) -> Option<Answer>) -> io::Result<()> {
    let mut reader = BufReader::new(&stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(first) = head.first() else { return Ok(()) };
    let mut words = first.split(' ').map(str::to_owned);
    let (method, path) = (words.next().unwrap(), words.next().unwrap());
    let length = |line: &String| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok();
    let mut body = vec![0; head.iter().find_map(length).unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let Some(Answer { status, headers, body }) = answer(&Request { method, path, head, body })
    else {
        return Ok(());
    };
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status} -\r\n{headers}Connection: close\r\nContent-Length: {length}\r\n\r\n"
    );
    stream.write_all(&[head.as_bytes(), &body].concat())
}
