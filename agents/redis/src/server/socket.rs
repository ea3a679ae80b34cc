//! Sending commands to the server's socket, and waiting for their answers.
//!
//! The library's own connection gives up when a signal interrupts its read. Linux never restarts a
//! read that has a timeout, so that even a child's end, or being stopped and continued, would pass
//! for a failure of the server.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use redis::{Cmd, Parser, RedisError, RedisResult, Value};

pub struct Socket {
    stream: UnixStream,
    parser: Parser,
    /// How long each answer may take.
    timeout: Duration,
    /// The commands whose answers have not been read. After a timeout there is more than one.
    unanswered: usize,
}

impl Socket {
    pub fn open(path: &Path, timeout: Duration) -> RedisResult<Self> {
        let stream = UnixStream::connect(path)?;
        Ok(Self {
            stream,
            parser: Parser::new(),
            timeout,
            unanswered: 0,
        })
    }

    pub fn ask(&mut self, command: &Cmd) -> RedisResult<Value> {
        if let Err(error) = self.stream.write_all(&command.get_packed_command()) {
            // A server that has no room says so and hangs up, maybe before the command is sent.
            return Err(self.read_last_error().unwrap_or(error.into()));
        }
        self.unanswered += 1;
        loop {
            let answer = self.receive()?;
            self.unanswered -= 1;
            if self.unanswered == 0 {
                return answer.extract_error();
            }
        }
    }

    fn read_last_error(&mut self) -> Option<RedisError> {
        self.receive().ok()?.extract_error().err()
    }

    fn receive(&mut self) -> RedisResult<Value> {
        let deadline = Instant::now() + self.timeout;
        self.parser.parse_value(AnswerReader {
            stream: &self.stream,
            deadline,
        })
    }
}

/// The bytes of one answer, for which it waits until the deadline whatever signals arrive.
struct AnswerReader<'a> {
    stream: &'a UnixStream,
    deadline: Instant,
}

impl Read for AnswerReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            // An answer that came while the agent could not run is still read.
            let left = self.deadline.saturating_duration_since(Instant::now());
            self.stream
                .set_read_timeout(Some(left.max(Duration::from_millis(1))))?;
            match self.stream.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                outcome => return outcome,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;
    use std::process::Command;
    use std::thread;

    use super::*;

    /// Stops and continues this process, which interrupts each read that is waiting in it.
    fn interrupt() {
        let script = r#"
            kill -STOP $PPID
            until [ "$state" = T ]; do read -r _ _ state _ </proc/$PPID/stat || exit; done
            kill -CONT $PPID"#;
        assert!(
            Command::new("sh")
                .args(["-c", script])
                .status()
                .unwrap()
                .success()
        );
    }

    fn connected_pair(timeout: Duration) -> (Socket, UnixStream) {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("socket");
        let listener = UnixListener::bind(&path).unwrap();
        let socket = Socket::open(&path, timeout).unwrap();
        (socket, listener.accept().unwrap().0)
    }

    #[test]
    fn an_answer_arrives_whole_though_signals_interrupt_the_wait() {
        let (mut socket, mut server) = connected_pair(Duration::from_secs(60));
        let answering = thread::spawn(move || {
            for byte in b"$5\r\nwhole\r\n" {
                interrupt();
                server.write_all(&[*byte]).unwrap();
            }
        });
        let answer = socket.ask(&redis::cmd("INFO"));
        answering.join().unwrap();
        assert_eq!(answer, Ok(Value::BulkString(b"whole".into())));
    }

    #[test]
    fn an_answer_that_comes_after_its_timeout_is_not_taken_for_the_next() {
        let (mut socket, mut server) = connected_pair(Duration::from_millis(20));
        server.write_all(b"$4\r\nla").unwrap();
        assert!(socket.ask(&redis::cmd("INFO")).unwrap_err().is_timeout());
        server.write_all(b"te\r\n+OK\r\n").unwrap();
        assert_eq!(socket.ask(&redis::cmd("REPLICAOF")), Ok(Value::Okay));
    }

    #[test]
    fn what_the_server_said_before_it_hung_up_is_the_error() {
        let (mut socket, mut server) = connected_pair(Duration::from_secs(60));
        server.write_all(b"-ERR no room\r\n").unwrap();
        drop(server);
        assert_eq!(
            socket.ask(&redis::cmd("PING")).unwrap_err().detail(),
            Some("no room")
        );
    }
}
