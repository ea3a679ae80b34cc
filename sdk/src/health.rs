//! Asking a service over TCP or HTTP whether it works.

use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use crate::{Context, Error, Explain, Result, Value, percent};

const EXPECTED_FORM: &str = "http://HOST[:PORT][/PATH] or tcp://HOST:PORT";
const HTTP_PORT: u16 = 80;
/// The most of an answer that is read.
const MAX_ANSWER_BYTES: usize = 1 << 20;
const END_OF_HEADERS: &[u8] = b"\r\n\r\n";

/// A test of whether a service answers, which ends by the deadline.
///
/// It can be a parameter's type. `tcp://HOST:PORT` passes if the port accepts a connection, and
/// `http://HOST:PORT/PATH` if a GET gives a status from 200 to 399. Prefer HTTP, since the kernel
/// accepts connections even for a service that hangs. There is no TLS; for that, run `curl`.
///
/// ```no_run
/// # use ocf_sdk::*;
/// # fn example(cx: &Context) -> Result {
/// HealthCheck::http("127.0.0.1", 8080, "/health").expect_text("ok").run(cx)
/// # }
/// ```
///
/// For a limit shorter than the action's timeout, pass [`Context::within`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HealthCheck {
    host: String,
    port: u16,
    /// `None` if it only connects.
    path: Option<String>,
    expected_text: Option<String>,
}

impl HealthCheck {
    /// It passes if the port accepts a connection. The host is a name or an IP address.
    pub fn tcp(host: impl fmt::Display, port: u16) -> Self {
        Self {
            host: host.to_string(),
            port,
            path: None,
            expected_text: None,
        }
    }

    /// It passes if a GET of the path gives a status from 200 to 399. No redirection is followed.
    pub fn http(host: impl fmt::Display, port: u16, path: &str) -> Self {
        let path = path.strip_prefix('/').unwrap_or(path);
        Self {
            path: Some(format!("/{}", encode_for_request(path))),
            ..Self::tcp(host, port)
        }
    }

    /// The first mebibyte of the answer must also hold this text. Over TCP, that is what the
    /// service sends without being asked.
    #[must_use]
    pub fn expect_text(self, text: impl Into<String>) -> Self {
        Self {
            expected_text: Some(text.into()),
            ..self
        }
    }

    /// Asks once. The error names the address and says what was wrong.
    pub fn run(&self, cx: &Context) -> Result {
        let result = self.ask(cx).explain(self);
        match &result {
            Ok(()) => cx.trace(format_args!("{self} answers")),
            Err(error) => cx.trace(error),
        }
        result
    }

    fn ask(&self, cx: &Context) -> Result {
        let mut connection = self.connect(cx)?;
        if let Some(path) = &self.path {
            let host = self.authority();
            let request =
                format!("GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n");
            connection.set_write_timeout(Some(time_left(cx)?))?;
            connection.write_all(request.as_bytes())?;
        }
        let mut answer = Vec::new();
        while let Some(complaint) = self.find_missing_part(&answer)? {
            if answer.len() >= MAX_ANSWER_BYTES || !read_more(cx, &mut connection, &mut answer)? {
                return Err(Error::attempt(complaint));
            }
        }
        Ok(())
    }

    /// What the answer still lacks, if anything. It is an error if no more of it could help.
    fn find_missing_part(&self, answer: &[u8]) -> Result<Option<String>> {
        let mut body = answer.to_vec();
        if self.path.is_some() {
            let Some(head_length) = find(answer, END_OF_HEADERS) else {
                return Ok(Some("it gave no HTTP answer".into()));
            };
            let head = String::from_utf8_lossy(&answer[..head_length]);
            check_status(&head)?;
            body.drain(..head_length + END_OF_HEADERS.len());
            if is_chunked(&head) {
                body = join_chunks(&body);
            }
        }
        Ok(match &self.expected_text {
            Some(text) if !String::from_utf8_lossy(&body).contains(text) => {
                Some(format!("its answer lacks {text:?}"))
            }
            _ => None,
        })
    }

    fn connect(&self, cx: &Context) -> Result<TcpStream> {
        let addresses = self.resolve(cx)?;
        let mut failure = Error::attempt("the host has no address");
        for (index, address) in addresses.iter().enumerate() {
            // An address that is silent must leave time for the others.
            let share = time_left(cx)? / (addresses.len() - index) as u32;
            match TcpStream::connect_timeout(address, share) {
                Ok(connection) => return Ok(connection),
                Err(error) => failure = to_error(error),
            }
        }
        Err(failure)
    }

    /// The C library's lookup has no deadline, so it gets a thread.
    fn resolve(&self, cx: &Context) -> Result<Vec<SocketAddr>> {
        let target = (self.host.clone(), self.port);
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new().spawn(move || sender.send(target.to_socket_addrs()))?;
        match receiver.recv_timeout(cx.remaining()) {
            Ok(addresses) => Ok(addresses?.collect()),
            Err(_) => Err(Error::timeout("its name was not resolved in time")),
        }
    }

    fn authority(&self) -> String {
        let host = encode_for_request(&self.host);
        if host.contains(':') {
            format!("[{host}]:{}", self.port)
        } else {
            format!("{host}:{}", self.port)
        }
    }
}

impl fmt::Display for HealthCheck {
    /// Without the query, which may hold a token.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_ref().and_then(|path| path.split('?').next()) {
            Some(path) => write!(f, "http://{}{path}", self.authority()),
            None => write!(f, "tcp://{}", self.authority()),
        }
    }
}

impl Value for HealthCheck {
    fn parse(text: &str) -> std::result::Result<Self, String> {
        parse_url(text.trim()).ok_or_else(|| EXPECTED_FORM.into())
    }
}

fn parse_url(text: &str) -> Option<HealthCheck> {
    let (scheme, rest) = text.split_once("://")?;
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !authority.ends_with(']') => (host, Some(port.parse().ok()?)),
        _ => (authority, None),
    };
    let host = parse_host(host)?;
    match (scheme.to_ascii_lowercase().as_str(), port) {
        (_, Some(0)) => None,
        ("http", _) => Some(HealthCheck::http(host, port.unwrap_or(HTTP_PORT), path)),
        ("tcp", Some(port)) if path.is_empty() => Some(HealthCheck::tcp(host, port)),
        _ => None,
    }
}

fn parse_host(text: &str) -> Option<&str> {
    if let Some(rest) = text.strip_prefix('[') {
        let address = rest.strip_suffix(']')?;
        return address.parse::<std::net::Ipv6Addr>().ok().map(|_| address);
    }
    let fits_name =
        |character: char| character.is_ascii_alphanumeric() || "-._".contains(character);
    (!text.is_empty() && text.chars().all(fits_name)).then_some(text)
}

/// Keeps spaces and line ends from ending a part of the request.
fn encode_for_request(text: &str) -> String {
    percent::encode(text, |byte| byte.is_ascii_graphic())
}

fn time_left(cx: &Context) -> Result<Duration> {
    match cx.remaining() {
        Duration::ZERO => Err(to_error(ErrorKind::TimedOut.into())),
        remaining => Ok(remaining),
    }
}

fn to_error(error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::TimedOut | ErrorKind::WouldBlock => Error::timeout("it did not answer in time"),
        _ => error.into(),
    }
}

/// Returns false once the service has closed the connection.
fn read_more(cx: &Context, connection: &mut TcpStream, answer: &mut Vec<u8>) -> Result<bool> {
    let mut buffer = vec![0; 1 << 16];
    connection.set_read_timeout(Some(time_left(cx)?))?;
    match connection.read(&mut buffer) {
        Ok(length) => {
            answer.extend_from_slice(&buffer[..length]);
            Ok(length > 0)
        }
        Err(error) if error.kind() == ErrorKind::Interrupted => Ok(true),
        Err(error) => Err(to_error(error)),
    }
}

fn find(bytes: &[u8], wanted: &[u8]) -> Option<usize> {
    bytes
        .windows(wanted.len())
        .position(|window| window == wanted)
}

fn check_status(head: &str) -> Result {
    let first_line = head.lines().next().unwrap_or_default();
    let status = match first_line.split_once(' ') {
        Some((version, status)) if version.starts_with("HTTP/") => status,
        _ => return Err(Error::attempt("it gave no HTTP answer")),
    };
    if !status.starts_with(['2', '3']) {
        return Err(Error::attempt(format!("it answers {}", status.trim())));
    }
    Ok(())
}

fn is_chunked(head: &str) -> bool {
    head.to_ascii_lowercase()
        .lines()
        .any(|line| line.starts_with("transfer-encoding:") && line.contains("chunked"))
}

/// The data of the chunks, as far as they have arrived.
fn join_chunks(mut rest: &[u8]) -> Vec<u8> {
    let mut data = Vec::new();
    while let Some(line_length) = find(rest, b"\r\n") {
        let line = String::from_utf8_lossy(&rest[..line_length]);
        let digits = line.split(';').next().unwrap_or_default();
        let Ok(size) = usize::from_str_radix(digits.trim(), 16) else {
            break;
        };
        rest = &rest[line_length + 2..];
        let (chunk, after) = rest.split_at(size.min(rest.len()));
        data.extend_from_slice(chunk);
        rest = after.get(2..).unwrap_or_default();
    }
    data
}
