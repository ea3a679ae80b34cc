//! The process that listens for a mocked service.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use ocfkit_sandbox::WORK_DIR;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::request::Request;
use super::response::Response;
use crate::mock::{Answer, Mock, MockCall};
use crate::service::Service;
use crate::table;

/// The program name under which ocfkit serves.
pub const NAME: &str = "ocfkit-mock-http";

/// With the arguments `URL KEY_FILE ADDRESS`, it returns once it listens.
/// It leaves itself running as `URL KEY_FILE`, which serves the socket that is its standard input.
pub fn main(args: &[String]) -> Result<u8> {
    let [url, key_file, rest @ ..] = args else {
        bail!("it is for ocfkit's own use")
    };
    let (service, _) = Service::parse(url).context("that is no URL")?;
    if let [address] = rest {
        let listener =
            TcpListener::bind((address.as_str(), service.port)).context("cannot listen")?;
        Command::new("/proc/self/exe")
            .arg0(NAME)
            .args([url, key_file])
            .stdin(OwnedFd::from(listener))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
    } else {
        accept_connections(&service, key_file.as_ref())?;
    }
    Ok(0)
}

fn accept_connections(service: &Service, key_file: &Path) -> Result<()> {
    let tls = if service.is_https {
        Some(load_tls_config(key_file)?)
    } else {
        None
    };
    let listener = TcpListener::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    std::thread::scope(|scope| {
        for client in listener.incoming().flatten() {
            scope.spawn(|| serve_connection(client, tls.clone(), service));
        }
    });
    Ok(())
}

#[allow(deprecated, reason = "a mock on loopback needs no post-quantum keys")]
fn load_tls_config(key_file: &Path) -> Result<Arc<ServerConfig>> {
    let certificate = CertificateDer::from_pem_file(key_file)?;
    let key = PrivateKeyDer::from_pem_file(key_file)?;
    let provider = rustls::crypto::ring::default_provider();
    let config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)?;
    Ok(Arc::new(config))
}

fn serve_connection(
    mut client: TcpStream,
    tls: Option<Arc<ServerConfig>>,
    service: &Service,
) -> Result<()> {
    let Some(config) = tls else {
        return answer_request(&mut client, service);
    };
    let mut stream = StreamOwned::new(ServerConnection::new(config)?, client);
    answer_request(&mut stream, service)?;
    stream.conn.send_close_notify();
    Ok(stream.flush()?)
}

fn answer_request(client: &mut (impl Read + Write), service: &Service) -> Result<()> {
    let request = Request::read(client)?;
    let work_dir = Path::new(WORK_DIR);
    let is_match = |mock: &Mock| mock.matches_request(service, &request.method, &request.uri);
    let (answered_by, answer) = table::next_answer(work_dir, is_match)?.unzip();
    let call = MockCall {
        target: service.to_string(),
        request: format!("{} {service}{}", request.method, request.uri),
        answered_by,
    };
    table::log_call(work_dir, &call)?;
    let answer = answer.unwrap_or_else(|| Answer {
        code: 404,
        output: format!("ocfkit: no mock answers {}\n", call.request),
        ..Answer::default()
    });
    std::thread::sleep(answer.delay);
    let response = Response::build(answer, &request, work_dir)?;
    Ok(client.write_all(&response.to_bytes(&request))?)
}
