//! A process in the sandbox that has nothing to do with the resource, or is its client.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::Duration;

use anyhow::Result;

/// More than a pipe holds, for a service that passes on what it gets.
const LINES_OF_TRAFFIC: usize = 12_000;
const PATIENCE: Duration = Duration::from_millis(300);

/// It does nothing for ever. With `listen PORT` it holds that port, and with `talk PORT` it
/// writes there and ends.
pub fn main(args: &[String]) -> Result<u8> {
    let _listener = match args {
        [verb, port] if verb == "listen" => Some(TcpListener::bind(("0.0.0.0", port.parse()?))?),
        [verb, port] if verb == "talk" => return talk(port.parse()?),
        _ => None,
    };
    loop {
        std::thread::park();
    }
}

fn talk(port: u16) -> Result<u8> {
    let mut stream = TcpStream::connect(("localhost", port))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    stream.set_read_timeout(Some(PATIENCE))?;
    // The service may hang up at any point, or never answer.
    let _ = stream.write_all("hello\r\n".repeat(LINES_OF_TRAFFIC).as_bytes());
    let _ = stream.shutdown(Shutdown::Write);
    let _ = stream.read(&mut [0; 1024]);
    Ok(0)
}
