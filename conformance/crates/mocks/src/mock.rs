//! What a mock takes the place of, and what it answers.

use std::collections::BTreeMap;
use std::time::Duration;

use ocfkit_sandbox::CallPattern;
use ocfkit_source::text::{file_name, matches_wildcard};
use serde::{Deserialize, Serialize};

use crate::service::Service;

/// Answers some of the calls of one command, or of the requests to one service.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mock {
    pub(crate) target: Target,
    /// One for each call in turn, and never none. The last one is repeated.
    pub(crate) answers: Vec<Answer>,
}

/// The calls that a mock answers. In all patterns, `*` stands for any text.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Target {
    /// Calls that have these among their arguments, in this order.
    Command { program: String, args: Vec<String> },
    /// An empty path matches any.
    Http {
        method: Option<String>,
        service: Service,
        path: String,
    },
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Answer {
    /// The exit code, or the HTTP status.
    pub code: u16,
    /// The standard output, or the HTTP body.
    pub output: String,
    pub stderr: String,
    pub headers: BTreeMap<String, String>,
    pub delay: Duration,
    /// A shell script that gives the code and the output itself.
    pub script: Option<String>,
}

/// One call or request that came to a mock.
#[derive(Clone, Serialize, Deserialize)]
pub struct MockCall {
    /// The command's name, or the service's URL.
    pub target: String,
    /// The command line, or the method and the whole URL.
    pub request: String,
    /// The number of the mock that answered.
    pub answered_by: Option<usize>,
}

impl MockCall {
    pub fn is_answered(&self) -> bool {
        self.answered_by.is_some()
    }
}

impl Mock {
    /// The command, or the service's URL.
    pub fn name(&self) -> String {
        match &self.target {
            Target::Command { program, .. } => program.clone(),
            Target::Http { service, .. } => service.to_string(),
        }
    }

    /// The texts in which a placeholder names a path.
    pub fn texts(&self) -> Vec<&str> {
        let Target::Command { program, args } = &self.target else {
            return Vec::new();
        };
        let mut texts = vec![program.as_str()];
        texts.extend(args.iter().map(String::as_str));
        texts.extend(
            self.answers
                .iter()
                .filter_map(|answer| answer.script.as_deref()),
        );
        texts
    }

    /// Whether it is for a command that is given by its name, and not by its path.
    pub(crate) fn is_for_command_name(&self) -> bool {
        matches!(&self.target, Target::Command { program, .. } if !program.contains('/'))
    }

    /// The calls that it answers, if it is for a command.
    pub(crate) fn call_pattern(&self) -> Option<CallPattern> {
        let Target::Command { program, args } = &self.target else {
            return None;
        };
        Some(CallPattern {
            name: file_name(program).into(),
            args: args.clone(),
        })
    }

    pub(crate) fn matches_call(&self, name: &str, args: &[String]) -> bool {
        self.call_pattern()
            .is_some_and(|pattern| pattern.matches(name, args))
    }

    /// `uri` is the path with the query.
    pub(crate) fn matches_request(&self, service: &Service, method: &str, uri: &str) -> bool {
        let Target::Http {
            method: own_method,
            service: own_service,
            path: pattern,
        } = &self.target
        else {
            return false;
        };
        // A pattern without a query matches any.
        let compared = match uri.split_once('?') {
            Some((path, _query)) if !pattern.contains('?') => path,
            _ => uri,
        };
        own_service == service
            && own_method
                .as_ref()
                .is_none_or(|own| own.eq_ignore_ascii_case(method))
            && (pattern.is_empty() || matches_wildcard(pattern, compared))
    }
}
