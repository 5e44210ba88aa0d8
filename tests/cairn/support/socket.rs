use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use super::{Http, PATIENCE};

/// A bare connection to a server, for requests that are slow, unfinished or not quite HTTP.
pub struct Socket(BufReader<TcpStream>);

impl Socket {
    pub fn open(server: &Http) -> Self {
        Self::on(TcpStream::connect(server.address()).unwrap())
    }

    /// From another address on loopback.
    pub fn open_from(address: &str, server: &Http) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let stream = runtime.block_on(async {
            let socket = tokio::net::TcpSocket::new_v4()?;
            socket.bind(format!("{address}:0").parse().unwrap())?;
            socket.connect(server.address().parse().unwrap()).await?.into_std()
        });
        Self::on(stream.and_then(|it| it.set_nonblocking(false).map(|()| it)).unwrap())
    }

    fn on(stream: TcpStream) -> Self {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }

    #[track_caller]
    pub fn send(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    /// The status line and headers of the next response.
    #[track_caller]
    pub fn head(&mut self) -> String {
        let mut head = String::new();
        while self.0.read_line(&mut head).unwrap() > "\r\n".len() {}
        head
    }

    /// All that comes until the server closes the connection.
    #[track_caller]
    pub fn rest(&mut self) -> String {
        let mut text = String::new();
        self.0.read_to_string(&mut text).unwrap();
        text
    }
}

/// Raises this process's limit on open files as far as it goes, since the tests beside this one share it.
pub fn allow_open_files(needed: u64) {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let limit = getrlimit(Resource::Nofile);
    let most = limit.maximum.unwrap_or(10_240);
    assert!(most >= needed, "this test needs {needed} open files, and may have {most}");
    setrlimit(Resource::Nofile, Rlimit { current: Some(most), ..limit }).unwrap();
}
