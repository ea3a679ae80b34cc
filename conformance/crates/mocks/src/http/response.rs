//! Turns a mock's answer into an HTTP response, running its script if it has one.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Output;

use anyhow::Result;

use super::request::Request;
use crate::mock::Answer;
use crate::table::{self, MOCKS_DIR};

pub struct Response {
    status: u16,
    headers: BTreeMap<String, String>,
    body: Vec<u8>,
}

impl Response {
    pub fn build(answer: Answer, request: &Request, work_dir: &Path) -> Result<Self> {
        let mut response = Self {
            status: answer.code,
            headers: answer.headers,
            body: answer.output.into_bytes(),
        };
        if let Some(script) = &answer.script {
            let output = run_script(script, request, work_dir)?;
            if output.status.success() {
                response.body = output.stdout;
            } else {
                response.status = 500;
                response.body = output.stderr;
            }
            response.apply_script_head();
        }
        response.guess_content_type();
        Ok(response)
    }

    /// Moves the status and headers that a script has printed out of the body.
    fn apply_script_head(&mut self) {
        if let Some(head) = ScriptHead::parse(&self.body) {
            self.status = head.status;
            self.headers.extend(head.headers);
            self.body.drain(..head.length);
        }
    }

    fn guess_content_type(&mut self) {
        if self
            .headers
            .keys()
            .any(|name| name.eq_ignore_ascii_case("content-type"))
        {
            return;
        }
        let content_type = match self.body.trim_ascii_start().first() {
            Some(b'{' | b'[') => "application/json",
            _ => "text/plain",
        };
        self.headers
            .insert("Content-Type".into(), content_type.into());
    }

    pub fn to_bytes(&self, request: &Request) -> Vec<u8> {
        let mut head = format!(
            "HTTP/1.1 {} Mock\r\nConnection: close\r\nContent-Length: {}\r\n",
            self.status,
            self.body.len()
        );
        for (name, value) in &self.headers {
            head += &format!("{name}: {value}\r\n");
        }
        head += "\r\n";
        let mut bytes = head.into_bytes();
        if request.method != "HEAD" {
            bytes.extend_from_slice(&self.body);
        }
        bytes
    }
}

/// Runs a script in the manner of CGI.
fn run_script(script: &str, request: &Request, work_dir: &Path) -> Result<Output> {
    let mut input = tempfile::tempfile_in(work_dir.join(MOCKS_DIR))?;
    input.write_all(&request.body)?;
    input.rewind()?;
    let mut command = table::script_command(work_dir, script);
    for header in &request.headers {
        let name = header.name.to_ascii_uppercase().replace('-', "_");
        command.env(format!("HTTP_{name}"), &header.value);
    }
    command
        .env("REQUEST_METHOD", &request.method)
        .env("REQUEST_URI", &request.uri)
        .stdin(input);
    Ok(command.output()?)
}

/// A `Status:` line at the top of a script's output, and the headers between it and an empty line.
struct ScriptHead {
    status: u16,
    headers: Vec<(String, String)>,
    /// In bytes.
    length: usize,
}

impl ScriptHead {
    fn parse(output: &[u8]) -> Option<Self> {
        let mut lines = output
            .split_inclusive(|byte| *byte == b'\n')
            .map_while(|line| str::from_utf8(line).ok());
        let status_line = lines.next()?;
        let status = status_line.strip_prefix("Status: ")?.trim().parse().ok()?;
        let mut headers = Vec::new();
        let mut length = status_line.len();
        for line in lines {
            length += line.len();
            if line.trim().is_empty() {
                return Some(Self {
                    status,
                    headers,
                    length,
                });
            }
            let Some((name, value)) = line.trim_end().split_once(": ") else {
                break;
            };
            headers.push((name.into(), value.into()));
        }
        // Without the empty line, what looked like headers is the body.
        Some(Self {
            status,
            headers: Vec::new(),
            length: status_line.len(),
        })
    }
}
