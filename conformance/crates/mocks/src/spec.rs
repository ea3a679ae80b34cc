//! A mock as it is written in a suite, and the checks that turn it into a [`Mock`].

use ocfkit_sandbox::scratch::DIR;
use ocfkit_source::text::file_name;
use ocfkit_source::toml_file::{OneOrMany, Table, TomlDuration, string_pairs};
use serde::Deserialize;

use crate::mock::{Answer, Mock, Target};
use crate::service::{Service, is_url};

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
    pub delay: Option<TomlDuration>,
    pub script: Option<String>,
    pub answers: Option<Vec<MockSpec>>,
}

/// The name of the first key that is given, for an error message.
fn first_given<const N: usize>(keys: [(&'static str, bool); N]) -> Option<&'static str> {
    keys.into_iter()
        .find(|(_, is_given)| *is_given)
        .map(|(key, _)| key)
}

impl MockSpec {
    /// Sets `url` or `command`, whichever `target` is.
    pub fn with_target(mut self, target: &str) -> Self {
        if is_url(target) {
            self.url = Some(target.into());
        } else {
            self.command = Some(target.into());
        }
        self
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

    /// The name of one of the keys that are given, if any is.
    pub fn any_key(&self) -> Option<&'static str> {
        self.target_key().or(self.answer_key())
    }

    pub fn build(&self) -> Result<Mock, String> {
        let target = self.build_target()?;
        let answers = match &self.answers {
            Some(answers) => self.build_listed_answers(answers, &target)?,
            None => vec![self.build_answer(&target)?],
        };
        Ok(Mock { target, answers })
    }

    fn build_target(&self) -> Result<Target, String> {
        match (&self.command, &self.url) {
            (Some(program), None) => self.build_command_target(program),
            (None, Some(url)) => self.build_http_target(url),
            _ => Err("a mock needs either a `command` or a `url`".into()),
        }
    }

    fn build_command_target(&self, program: &str) -> Result<Target, String> {
        if self.method.is_some() {
            return Err("`method` is for a URL, not for a command".into());
        }
        let name = file_name(program);
        if INDISPENSABLE.contains(&name) {
            return Err(format!(
                "{name} cannot be mocked, since set-ups and mocks run on it"
            ));
        }
        let is_full_path = program.starts_with('/') || program.starts_with(DIR);
        let is_bare_name = !program.contains(['/', ' ']);
        if ["", ".", ".."].contains(&name) || !(is_full_path || is_bare_name) {
            return Err(format!(
                "{program:?} is neither a command's name nor a full path; arguments go in `args`"
            ));
        }
        let given_args = self.args.clone().unwrap_or_default().0;
        let args = match given_args.as_slice() {
            [line] => line.split_whitespace().map(String::from).collect(),
            words => words.into(),
        };
        Ok(Target::Command {
            program: program.into(),
            args,
        })
    }

    fn build_http_target(&self, url: &str) -> Result<Target, String> {
        if self.args.is_some() {
            return Err("`args` is for a command, not for a URL".into());
        }
        let Some((service, path)) = Service::parse(url) else {
            return Err(format!(
                "{url:?} is not a URL like http://HOST/PATH or https://HOST:PORT/PATH"
            ));
        };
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

    fn build_listed_answers(
        &self,
        answers: &[Self],
        target: &Target,
    ) -> Result<Vec<Answer>, String> {
        if let Some(key) = self.answer_key() {
            return Err(format!("put `{key}` into each of the `answers`"));
        }
        if answers.is_empty() {
            return Err("`answers` needs at least one answer".into());
        }
        if let Some(key) = answers.iter().find_map(Self::target_key) {
            return Err(format!(
                "`{key}` belongs to the mock, not to one of its `answers`"
            ));
        }
        answers
            .iter()
            .map(|answer| answer.build_answer(target))
            .collect()
    }

    fn build_answer(&self, target: &Target) -> Result<Answer, String> {
        self.check_answer_keys(target)?;
        let code = match target {
            Target::Command { .. } => self.exit.unwrap_or(0).into(),
            Target::Http { .. } => self.status.unwrap_or(200),
        };
        Ok(Answer {
            code,
            output: self
                .stdout
                .clone()
                .or(self.body.clone())
                .unwrap_or_default(),
            stderr: self.stderr.clone().unwrap_or_default(),
            headers: self.headers.iter().flat_map(string_pairs).collect(),
            delay: self.delay.map(|delay| delay.0).unwrap_or_default(),
            script: self.script.clone(),
        })
    }

    fn check_answer_keys(&self, target: &Target) -> Result<(), String> {
        let is_http = matches!(target, Target::Http { .. });
        if is_http && let Some(key) = self.command_key() {
            return Err(format!("`{key}` is for the mock of a command"));
        }
        if !is_http && let Some(key) = self.http_key() {
            return Err(format!("`{key}` is for the mock of a URL"));
        }
        let body_key = self.body.is_some().then_some("body");
        if self.script.is_some()
            && let Some(key) = self.command_key().or(body_key)
        {
            return Err(format!(
                "a `script` gives the answer itself, so it takes no `{key}`"
            ));
        }
        if self
            .status
            .is_some_and(|status| !(200..600).contains(&status))
        {
            return Err("`status` must be from 200 to 599".into());
        }
        Ok(())
    }
}
