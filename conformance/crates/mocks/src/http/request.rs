//! Reads one HTTP request.

use std::io::{BufRead, BufReader, Read, Write};

use anyhow::{Result, ensure};

const MAX_REQUEST_BYTES: u64 = 16 << 20;
const MAX_HEADERS: usize = 100;

pub struct Request {
    pub method: String,
    /// The path with the query.
    pub uri: String,
    pub headers: Vec<Header>,
    pub body: Vec<u8>,
}

pub struct Header {
    /// In lower case.
    pub name: String,
    pub value: String,
}

impl Request {
    /// It writes only to tell a client that waits to send its body.
    pub fn read(client: &mut (impl Read + Write)) -> Result<Self> {
        let mut reader = BufReader::new(client.take(MAX_REQUEST_BYTES));
        let mut request = Self::read_head(&mut reader)?;
        if request.header("expect").is_some() {
            let client = reader.get_mut().get_mut();
            client.write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        if let Some(length) = request.header("content-length") {
            let length = length.parse()?;
            reader
                .by_ref()
                .take(length)
                .read_to_end(&mut request.body)?;
        }
        if request.header("transfer-encoding").is_some() {
            read_chunks(&mut reader, &mut request.body)?;
        }
        Ok(request)
    }

    fn read_head(reader: &mut impl BufRead) -> Result<Self> {
        let mut head = Vec::new();
        // An empty line ends the head.
        while reader.read_until(b'\n', &mut head)? > "\r\n".len() {}
        let mut header_slots = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut parsed = httparse::Request::new(&mut header_slots);
        ensure!(
            parsed.parse(&head)?.is_complete(),
            "the request is cut short"
        );
        let headers = parsed.headers.iter().map(|header| Header {
            name: header.name.to_ascii_lowercase(),
            value: String::from_utf8_lossy(header.value).into_owned(),
        });
        Ok(Self {
            method: parsed.method.unwrap_or_default().into(),
            uri: parsed.path.unwrap_or_default().into(),
            headers: headers.collect(),
            body: Vec::new(),
        })
    }

    fn header(&self, name: &str) -> Option<&str> {
        let header = self.headers.iter().find(|header| header.name == name)?;
        Some(&header.value)
    }
}

fn read_chunks(reader: &mut impl BufRead, body: &mut Vec<u8>) -> Result<()> {
    loop {
        let mut line = String::new();
        reader.read_line(&mut line)?;
        let digits = line.split(';').next().unwrap_or_default().trim();
        let size = u64::from_str_radix(digits, 16)?;
        reader.by_ref().take(size).read_to_end(body)?;
        reader.skip_until(b'\n')?;
        if size == 0 {
            return Ok(());
        }
    }
}
