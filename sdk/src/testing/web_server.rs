//! Something for a health check to ask.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;

use crate::Result;
use crate::backend::{Cancellation, Shared};

/// An HTTP server on a free port of 127.0.0.1, which stands in for a faked service.
///
/// It gives every request the same answer, at first the status 200. Dropping it ends it.
pub struct WebServer {
    port: u16,
    response: Shared<String>,
    cancellation: Cancellation,
}

impl WebServer {
    /// Begins to listen.
    pub fn start() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let server = Self {
            port: listener.local_addr()?.port(),
            response: Shared::default(),
            cancellation: Cancellation::default(),
        };
        server.answer(200, "");
        let response = server.response.clone();
        let cancellation = server.cancellation.clone();
        thread::Builder::new().spawn(move || {
            for connection in listener.incoming().flatten() {
                if cancellation.is_cancelled() {
                    return;
                }
                let _ = respond(connection, &response);
            }
        })?;
        Ok(server)
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// From now on it answers with this status and this text.
    pub fn answer(&self, status: u16, body: &str) {
        let length = body.len();
        *self.response.lock() =
            format!("HTTP/1.1 {status} \r\nContent-Length: {length}\r\n\r\n{body}");
    }
}

fn respond(mut connection: TcpStream, response: &Shared<String>) -> io::Result<()> {
    for line in BufReader::new(&connection).lines() {
        if line?.is_empty() {
            break;
        }
    }
    connection.write_all(response.lock().as_bytes())
}

impl Drop for WebServer {
    fn drop(&mut self) {
        self.cancellation.cancel();
        // This wakes its thread.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}
