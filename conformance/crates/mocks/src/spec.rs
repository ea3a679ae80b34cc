//! A mock as a suite spells it.

use ocfkit_sandbox::scratch::DIR;
use ocfkit_source::toml_file::{OneOrMany, Table, Time, strings};
use serde::Deserialize;

use crate::model::{Answer, Mock, Service, Target, is_url};

/// Programs that the mocks themselves run on.
const INDISPENSABLE: [&str; 2] = ["sh", "dash"];

/// A mock, or one of its `answers`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MockSpec {
    pub command: Option<String>,
    pub url: Option<String>,
    pub args: Option<OneOrMany>,
    pub method: Option<String>,
    pub exit: Option<u8>,
    pub stdout: Option<String>,
    pub stderr: Option<String>,
    pub status: Option<u16>,
    pub body: Option<String>,
    pub headers: Option<Table>,
    pub delay: Option<Time>,
    pub script: Option<String>,
    pub answers: Option<Vec<MockSpec>>,
}

fn first_given<const N: usize>(keys: [(&'static str, bool); N]) -> Option<&'static str> {
    keys.into_iter()
        .find(|(_, is_given)| *is_given)
        .map(|(key, _)| key)
}

impl MockSpec {
    /// With a command or a URL.
    pub fn aimed_at(self, target: &str) -> Self {
        let given = Some(target.to_owned());
        if is_url(target) {
            Self { url: given, ..self }
        } else {
            Self {
                command: given,
                ..self
            }
        }
    }

    /// The first of the keys that say what is mocked.
    fn target_key(&self) -> Option<&'static str> {
        first_given([
            ("command", self.command.is_some()),
            ("url", self.url.is_some()),
            ("args", self.args.is_some()),
            ("method", self.method.is_some()),
            ("answers", self.answers.is_some()),
        ])
    }

    fn command_key(&self) -> Option<&'static str> {
        first_given([
            ("exit", self.exit.is_some()),
            ("stdout", self.stdout.is_some()),
            ("stderr", self.stderr.is_some()),
        ])
    }

    fn http_key(&self) -> Option<&'static str> {
        first_given([
            ("status", self.status.is_some()),
            ("body", self.body.is_some()),
            ("headers", self.headers.is_some()),
        ])
    }

    fn answer_key(&self) -> Option<&'static str> {
        let shared = first_given([
            ("delay", self.delay.is_some()),
            ("script", self.script.is_some()),
        ]);
        self.command_key().or(self.http_key()).or(shared)
    }

    pub fn any_key(&self) -> Option<&'static str> {
        self.target_key().or(self.answer_key())
    }

    pub fn build(&self) -> Result<Mock, String> {
        let target = self.target()?;
        let is_http = matches!(target, Target::Http { .. });
        let answers = match (&self.answers, self.answer_key()) {
            (None, _) => vec![self.answer(is_http)?],
            (Some(_), Some(key)) => return Err(format!("put `{key}` into each of the `answers`")),
            (Some(answers), _) if answers.is_empty() => {
                return Err("`answers` needs at least one answer".into());
            }
            (Some(answers), _) if let Some(key) = answers.iter().find_map(Self::target_key) => {
                return Err(format!(
                    "`{key}` belongs to the mock, not to one of its `answers`"
                ));
            }
            (Some(answers), _) => answers
                .iter()
                .map(|it| it.answer(is_http))
                .collect::<Result<_, _>>()?,
        };
        Ok(Mock { target, answers })
    }

    fn target(&self) -> Result<Target, String> {
        match (&self.command, &self.url) {
            (Some(_), None) if self.method.is_some() => {
                Err("`method` is for a URL, not for a command".into())
            }
            (None, Some(_)) if self.args.is_some() => {
                Err("`args` is for a command, not for a URL".into())
            }
            (Some(program), None) => {
                let is_path = program.starts_with('/') || program.starts_with(DIR);
                let name = ocfkit_source::text::file_name(program);
                if INDISPENSABLE.contains(&name) {
                    return Err(format!(
                        "{name} cannot be mocked, since set-ups and mocks run on it"
                    ));
                } else if ["", ".", ".."].contains(&name)
                    || (!is_path && program.contains(['/', ' ']))
                {
                    return Err(format!(
                        "{program:?} is neither a command's name nor a full path; arguments go in `args`"
                    ));
                }
                let args = match &self.args.clone().unwrap_or_default().0[..] {
                    [line] => line.split_whitespace().map(String::from).collect(),
                    words => words.into(),
                };
                Ok(Target::Command {
                    program: program.clone(),
                    args,
                })
            }
            (None, Some(url)) => {
                let wrong = || {
                    format!("{url:?} is not a URL like http://HOST/PATH or https://HOST:PORT/PATH")
                };
                let (service, path) = Service::parse(url).ok_or_else(wrong)?;
                let path = if path.starts_with('?') {
                    format!("/{path}")
                } else {
                    path.into()
                };
                Ok(Target::Http {
                    method: self.method.clone(),
                    service,
                    path,
                })
            }
            _ => Err("a mock needs either a `command` or a `url`".into()),
        }
    }

    fn answer(&self, is_http: bool) -> Result<Answer, String> {
        let (stray, kinds) = if is_http {
            (self.command_key(), "a command")
        } else {
            (self.http_key(), "a URL")
        };
        let headers = self.headers.iter().flat_map(strings).collect();
        let replaced = self
            .command_key()
            .or(self.body.as_ref().map(|_| "body"))
            .filter(|_| self.script.is_some());
        if let Some(key) = stray {
            return Err(format!("`{key}` is for the mock of {kinds}"));
        } else if let Some(key) = replaced {
            return Err(format!(
                "a `script` gives the answer itself, so it takes no `{key}`"
            ));
        } else if self
            .status
            .is_some_and(|status| !(200..600).contains(&status))
        {
            return Err("`status` must be from 200 to 599".into());
        }
        Ok(Answer {
            code: if is_http {
                self.status.unwrap_or(200)
            } else {
                self.exit.unwrap_or(0).into()
            },
            output: self
                .stdout
                .clone()
                .or(self.body.clone())
                .unwrap_or_default(),
            complaint: self.stderr.clone().unwrap_or_default(),
            headers,
            delay: self.delay.map(|it| it.0).unwrap_or_default(),
            script: self.script.clone(),
        })
    }
}
