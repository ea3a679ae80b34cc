//! A mocked HTTP service, inside a sandbox's own network. Each connection gets one answer.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use ocfkit_sandbox::WORK_DIR;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::model::{Answer, MockCall, Service};
use crate::table;

/// The program name under which ocfkit serves.
pub const NAME: &str = "ocfkit-mock-http";
const MAX_REQUEST_BYTES: u64 = 16 << 20;
const MAX_HEADERS: usize = 100;

struct Request {
    method: String,
    /// The path and the query.
    target: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

/// `URL KEYS ADDRESS` returns once it listens. It leaves behind `URL KEYS`, which serves the socket on its input.
pub fn main(args: &[String]) -> Result<u8> {
    let [url, keys, address @ ..] = args else {
        bail!("it is for ocfkit's own use")
    };
    let (service, _) = Service::parse(url).context("that is no URL")?;
    if let [address] = address {
        let listener =
            TcpListener::bind((address.as_str(), service.port)).context("cannot listen")?;
        let mut server = Command::new("/proc/self/exe");
        server
            .arg0(NAME)
            .args([url, keys])
            .stdin(OwnedFd::from(listener))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        return Ok(server.spawn().map(|_| 0)?);
    }
    let tls = service.is_secure.then(|| tls(keys.as_ref())).transpose()?;
    let listener = TcpListener::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    std::thread::scope(|scope| {
        for client in listener.incoming().flatten() {
            scope.spawn(|| serve(client, tls.clone(), &service));
        }
    });
    Ok(0)
}

#[allow(deprecated, reason = "a mock on loopback needs no post-quantum keys")]
fn tls(keys: &Path) -> Result<Arc<ServerConfig>> {
    let certificate = CertificateDer::from_pem_file(keys)?;
    let key = PrivateKeyDer::from_pem_file(keys)?;
    let builder =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    Ok(Arc::new(
        builder
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)?,
    ))
}

fn serve(mut client: TcpStream, tls: Option<Arc<ServerConfig>>, service: &Service) -> Result<()> {
    let Some(config) = tls else {
        return converse(&mut client, service);
    };
    let mut secure = StreamOwned::new(ServerConnection::new(config)?, client);
    converse(&mut secure, service)?;
    secure.conn.send_close_notify();
    Ok(secure.flush()?)
}

fn converse(client: &mut (impl Read + Write), service: &Service) -> Result<()> {
    let request = read_request(client)?;
    let work_dir = Path::new(WORK_DIR);
    let (answered_by, answer) = table::next_answer(work_dir, |mock| {
        mock.takes_request(service, &request.method, &request.target)
    })?
    .unzip();
    let asked = format!("{} {service}{}", request.method, request.target);
    let missing = Answer {
        code: 404,
        output: format!("ocfkit: no mock answers {asked}\n"),
        ..Answer::default()
    };
    table::record(
        work_dir,
        &MockCall {
            target: service.to_string(),
            asked,
            answered_by,
        },
    )?;
    let answer = answer.unwrap_or(missing);
    std::thread::sleep(answer.delay);
    let mut status = answer.code;
    let mut headers = answer.headers;
    let mut body = answer.output.into_bytes();
    if let Some(script) = &answer.script {
        let ran = run(table::script(work_dir, script), &request)?;
        (status, body) = if ran.status.success() {
            (status, ran.stdout)
        } else {
            (500, ran.stderr)
        };
        status = take_head(&mut body, &mut headers).unwrap_or(status);
    }
    if !headers
        .keys()
        .any(|name| name.eq_ignore_ascii_case("content-type"))
    {
        let is_json = matches!(body.trim_ascii_start().first(), Some(b'{' | b'['));
        headers.insert(
            "Content-Type".into(),
            if is_json {
                "application/json"
            } else {
                "text/plain"
            }
            .into(),
        );
    }
    let headers: String = headers
        .iter()
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect();
    let head = format!(
        "HTTP/1.1 {status} Mock\r\nConnection: close\r\nContent-Length: {}\r\n{headers}\r\n",
        body.len()
    );
    Ok(client.write_all(
        &[
            head.as_bytes(),
            if request.method == "HEAD" { &[] } else { &body },
        ]
        .concat(),
    )?)
}

fn read_request(client: &mut (impl Read + Write)) -> Result<Request> {
    let mut reader = BufReader::new(client.take(MAX_REQUEST_BYTES));
    let mut head = Vec::new();
    // An empty line ends the head.
    while reader.read_until(b'\n', &mut head)? > 2 {}
    let mut room = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut parsed = httparse::Request::new(&mut room);
    ensure!(
        parsed.parse(&head)?.is_complete(),
        "the request is cut short"
    );
    let header = |it: &httparse::Header| {
        (
            it.name.to_ascii_lowercase(),
            String::from_utf8_lossy(it.value).into_owned(),
        )
    };
    let headers = Vec::from_iter(parsed.headers.iter().map(header));
    let value_of = |name: &str| {
        headers
            .iter()
            .find(|it| it.0 == name)
            .map(|it| it.1.as_str())
    };
    if value_of("expect").is_some() {
        reader
            .get_mut()
            .get_mut()
            .write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
    }
    let mut body = Vec::new();
    reader
        .by_ref()
        .take(value_of("content-length").map_or(Ok(0), str::parse)?)
        .read_to_end(&mut body)?;
    while value_of("transfer-encoding").is_some() {
        let mut size = String::new();
        reader.read_line(&mut size)?;
        let size = u64::from_str_radix(size.split(';').next().unwrap_or_default().trim(), 16)?;
        reader.by_ref().take(size).read_to_end(&mut body)?;
        reader.skip_until(b'\n')?;
        if size == 0 {
            break;
        }
    }
    let [method, target] = [parsed.method, parsed.path].map(|it| it.unwrap_or_default().to_owned());
    Ok(Request {
        method,
        target,
        headers,
        body,
    })
}

/// Runs a script in the manner of CGI.
fn run(mut script: Command, request: &Request) -> Result<Output> {
    let mut input = tempfile::tempfile_in(Path::new(WORK_DIR).join("mocks"))?;
    input
        .write_all(&request.body)
        .and_then(|()| input.rewind())?;
    let variable = |name: &str| format!("HTTP_{}", name.to_ascii_uppercase().replace('-', "_"));
    script.envs(
        request
            .headers
            .iter()
            .map(|(name, value)| (variable(name), value)),
    );
    Ok(script
        .env("REQUEST_METHOD", &request.method)
        .env("REQUEST_URI", &request.target)
        .stdin(input)
        .output()?)
}

/// Takes a `Status:` line off a script's output, and the headers between it and an empty line.
fn take_head(output: &mut Vec<u8>, headers: &mut BTreeMap<String, String>) -> Option<u16> {
    let lines = Vec::from_iter(
        output
            .split_inclusive(|byte| *byte == b'\n')
            .map_while(|it| str::from_utf8(it).ok()),
    );
    let status = lines
        .first()?
        .strip_prefix("Status: ")?
        .trim()
        .parse()
        .ok()?;
    let given = Vec::from_iter(
        lines[1..]
            .iter()
            .map_while(|line| line.trim_end().split_once(": ")),
    );
    let has_headers = lines
        .get(given.len() + 1)
        .is_some_and(|line| line.trim().is_empty());
    headers.extend(
        given
            .iter()
            .filter(|_| has_headers)
            .map(|(name, value)| ((*name).into(), (*value).into())),
    );
    let length: usize = lines[..if has_headers { given.len() + 2 } else { 1 }]
        .iter()
        .map(|line| line.len())
        .sum();
    output.drain(..length);
    Some(status)
}
