//! The lines that `ocfkit run` prints for a step.

use anstyle::Style;
use ocfkit_driver::{Call, Fixture, HostState, StatementVisit, Step, list_processes};
use ocfkit_ocf::secrets::Secrets;
use ocfkit_ocf::{Action, EXIT_REASON_PREFIX};
use ocfkit_report::style::{BAD, BOLD, DIM, GOOD, PLAIN, paint};
use ocfkit_sandbox::ObjectKind;
use ocfkit_source::text::{count, list, printable, quote_all, shorten};

/// A daemon in trouble may log one line hundreds of times.
const MAX_REPEATED_LINES: usize = 5;
const MAX_VALUES_WIDTH: usize = 200;

pub struct StepDisplay<'a> {
    pub fixture: &'a Fixture,
    pub secrets: Secrets,
    /// `--trace`.
    pub trace: bool,
    /// `--lines`.
    pub actions_with_lines: &'a [String],
}

impl StepDisplay<'_> {
    pub fn event(&self, event: &str) -> String {
        paint(BOLD.italic(), &self.secrets.mask(event))
    }

    /// One of the calls that `step` led to.
    pub fn call(&self, call: &Call, step: &Step) -> Vec<String> {
        let is_routine_notification = call.action == Action::Notify
            && call.succeeded()
            && !matches!(step, Step::Notify { .. });
        let mut lines = Vec::new();
        if is_routine_notification {
            lines.push(headline(call, DIM, DIM));
        } else {
            lines.push(headline(
                call,
                BOLD,
                if call.satisfies_pacemaker() {
                    GOOD
                } else {
                    BAD
                },
            ));
        }
        if self
            .actions_with_lines
            .iter()
            .any(|name| name == call.action.name())
        {
            lines.extend(self.source_lines(call));
        }
        lines.extend(self.output(call));
        if let Some(reason) = call.to_reported_step(&self.secrets).exit_reason {
            lines.push(format!("  exit reason: {reason}"));
        }
        lines.extend(self.side_effects(call).iter().map(|text| self.detail(text)));
        if !is_routine_notification {
            lines.push(format!("  {}", call.consequence()));
        }
        lines
    }

    /// What the host holds, whatever the agent says.
    pub fn host_state(&self, state: &HostState) -> Vec<String> {
        let (files, other_objects): (Vec<_>, Vec<_>) = state
            .added
            .iter()
            .partition(|object| object.kind == ObjectKind::File);
        let written = files
            .iter()
            .map(|file| &file.name)
            .filter(|name| !name.contains("/__pycache__/"));
        let parts = [
            ("running", list_processes(&state.processes)),
            ("holding", list(other_objects)),
            ("written", list(written)),
            ("harmed", list(&state.harms)),
        ];
        parts
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(label, text)| self.detail(&format!("{label}: {text}")))
            .collect()
    }

    fn detail(&self, text: &str) -> String {
        paint(DIM, &self.secrets.mask(&format!("  {text}")))
    }

    /// What the agent printed, but for its exit reason.
    fn output(&self, call: &Call) -> Vec<String> {
        let output = self.secrets.mask(&call.output());
        let printed: Vec<&str> = output
            .lines()
            .filter(|line| !line.starts_with(EXIT_REASON_PREFIX))
            .collect();
        let mut lines = Vec::new();
        for repeats in printed.chunk_by(|a, b| a == b) {
            for line in repeats.iter().take(MAX_REPEATED_LINES) {
                lines.push(format!("  {} {}", paint(DIM, "|"), printable(line)));
            }
            if repeats.len() > MAX_REPEATED_LINES {
                let omitted = count(repeats.len() - MAX_REPEATED_LINES, "more line");
                lines.push(self.detail(&format!("| ({omitted} like that)")));
            }
        }
        lines
    }

    /// What else the call did: all of it with `--trace`, and otherwise only what went wrong.
    fn side_effects(&self, call: &Call) -> Vec<String> {
        let mut texts = Vec::new();
        for tool in &call.tool_calls {
            let remark = match (&tool.unsupported, &tool.release_difference) {
                (Some(what), _) => format!(", as the stand-in lacks {what}"),
                (None, Some(lack)) => format!(", as {lack}"),
                (None, None) if self.trace => String::new(),
                (None, None) => continue,
            };
            let command = quote_all(&tool.command);
            texts.push(format!("cluster: {command} -> {}{remark}", tool.code));
        }
        for mock_use in &call.mock_calls {
            if !mock_use.is_answered() {
                texts.push(format!("no mock answers: {}", mock_use.request));
            } else if self.trace {
                texts.push(format!("mock: {}", mock_use.request));
            }
        }
        if self.trace {
            for command in &call.execution.commands {
                texts.push(format!("ran: {}", quote_all(&command.words)));
            }
            texts.extend(
                call.touched_paths
                    .iter()
                    .map(|path| format!("touched: {path}")),
            );
        }
        for process in &call.execution.pipe_holders {
            texts.push(format!("still holds the output pipes: {}", process.command));
        }
        texts
    }

    /// The script's own lines in the order that they ran. The one that gave the result is marked.
    fn source_lines(&self, call: &Call) -> Vec<String> {
        let by_line: Vec<&[StatementVisit]> = call
            .execution_path
            .visits
            .chunk_by(|a, b| a.line == b.line)
            .collect();
        let deciding = by_line
            .iter()
            .rposition(|visits| Some(visits[0].line) == call.execution_path.deciding_line);
        let mut lines = Vec::new();
        for (index, visits) in by_line.iter().enumerate() {
            let number = visits[0].line;
            let source = match self.fixture.script() {
                Some(script) => self.secrets.mask(script.location(number).excerpt.trim()),
                None => String::new(),
            };
            let code = if deciding == Some(index) {
                paint(BOLD, &format!(">{number:>4}  {source}"))
            } else {
                paint(PLAIN, &format!(" {number:>4}  {source}"))
            };
            lines.push(format!("  {code}{}", self.variables_comment(visits)));
        }
        lines
    }

    /// The values of a line's variables, as a comment to put after it.
    fn variables_comment(&self, visits: &[StatementVisit]) -> String {
        let mut values: Vec<&str> = visits
            .iter()
            .map(|visit| visit.values.trim())
            .filter(|values| !values.is_empty())
            .collect();
        values.dedup();
        let text = self.fixture.agent.restore_source_paths(&values.join(" "));
        let text = self.secrets.mask(&text).replace('\n', "\\n");
        if text.is_empty() {
            return text;
        }
        paint(DIM, &format!("  # {}", shorten(&text, MAX_VALUES_WIDTH)))
    }
}

fn headline(call: &Call, label_style: Style, result_style: Style) -> String {
    let mut time = format!("in {} ms", call.execution.elapsed.as_millis());
    if let Some(line) = call.execution_path.deciding_line {
        time += &format!(", at line {line}");
    }
    format!(
        "{} -> {} {}",
        paint(label_style, &call.label),
        paint(result_style, &call.result()),
        paint(DIM, &time)
    )
}
