//! Health checks, against real sockets.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use ocf_sdk::testing::WebServer;
use ocf_sdk::{HealthCheck, Result, Value};

use crate::support::lamp;

fn run(check: &HealthCheck) -> std::result::Result<(), String> {
    check
        .run(&lamp().context())
        .map_err(|error| error.to_string())
}

/// A port on which one client is sent these bytes, and is then kept waiting.
fn port_that_sends(bytes: &'static [u8]) -> Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    thread::spawn(move || {
        let (mut connection, _) = listener.accept().unwrap();
        connection.write_all(bytes).unwrap();
        let _ = connection.read_to_end(&mut Vec::new());
    });
    Ok(port)
}

#[test]
fn the_status_and_the_text_decide() -> Result {
    let server = WebServer::start()?;
    let port = server.port();
    let check = HealthCheck::http("localhost", port, "up?token=hunter2").expect_text("fine");
    server.answer(200, "all is fine");
    assert_eq!(run(&check), Ok(()));

    let url = format!("http://localhost:{port}/up");
    server.answer(200, "all is lost");
    assert_eq!(
        run(&check),
        Err(format!("{url}: its answer lacks \"fine\""))
    );
    server.answer(503, "fine");
    assert_eq!(run(&check), Err(format!("{url}: it answers 503")));
    Ok(())
}

#[test]
fn a_text_is_found_across_chunks_without_waiting_for_the_end() -> Result {
    let answer = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n2\r\nfi\r\n2;x\r\nne\r\n";
    let check = HealthCheck::http("127.0.0.1", port_that_sends(answer)?, "/");
    assert_eq!(run(&check.expect_text("fine")), Ok(()));

    let greeting = HealthCheck::tcp("127.0.0.1", port_that_sends(b"220 ready\r\n")?);
    assert_eq!(run(&greeting.expect_text("220")), Ok(()));
    Ok(())
}

#[test]
fn a_service_that_hangs_fails_at_the_deadline() -> Result {
    let check = HealthCheck::http("127.0.0.1", port_that_sends(b"HTTP/1.1 2")?, "/");
    let error = check.run(&lamp().context().within(Duration::from_millis(200)));
    assert!(error.unwrap_err().to_string().ends_with("in time"));
    Ok(())
}

#[test]
fn another_protocol_or_a_closed_port_fails() -> Result {
    let check = HealthCheck::http("127.0.0.1", port_that_sends(b"SSH-2.0 200\r\n\r\n")?, "/");
    assert!(run(&check).unwrap_err().ends_with("it gave no HTTP answer"));
    assert!(
        run(&HealthCheck::tcp("127.0.0.1", 1))
            .unwrap_err()
            .contains("refused")
    );
    Ok(())
}

#[test]
fn it_is_read_from_a_url() {
    let read = |text| HealthCheck::parse(text).map(|check| check.to_string()).ok();
    for (text, meaning) in [
        ("http://web", "http://web:80/"),
        (
            " HTTP://[::1]:8080/a b\r\nX: y",
            "http://[::1]:8080/a%20b%0D%0AX:%20y",
        ),
        ("http://[::1]?full", "http://[::1]:80/"),
        ("tcp://10.0.0.1:5432", "tcp://10.0.0.1:5432"),
    ] {
        assert_eq!(read(text).as_deref(), Some(meaning));
    }
    for text in [
        "https://web/",
        "web:80",
        "tcp://web",
        "tcp://web:0",
        "http://a:b@web/",
        "http://:80",
    ] {
        assert_eq!(read(text), None, "{text}");
    }
}
