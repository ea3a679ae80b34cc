//! What an action prints, in the format that its caller asks for.

use std::fmt::Display;

use quick_xml::escape::escape;

use crate::Context;

/// The format that the caller asks for in `OCF_OUTPUT_FORMAT`, as `crm_resource --output-as` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputFormat {
    /// For people. It is the default, and stands for any format that the SDK does not know.
    Text,
    /// One XML document.
    Xml,
    /// A fragment of HTML.
    Html,
}

impl Context {
    /// The format that the caller asks for. Metadata is always XML, whatever this says.
    pub fn output_format(&self) -> OutputFormat {
        match self.variable("OCF_OUTPUT_FORMAT") {
            Some(name) if name.eq_ignore_ascii_case("xml") => OutputFormat::Xml,
            Some(name) if name.eq_ignore_ascii_case("html") => OutputFormat::Html,
            _ => OutputFormat::Text,
        }
    }

    /// Adds a fact to what the action prints when it ends.
    ///
    /// As text it is a line `NAME: VALUE`, as XML an element `<fact name="NAME">` in
    /// `<agent-output>`, and as HTML an entry of a `<dl>`. An action that fails prints no XML,
    /// since Pacemaker's tools would then drop its error message.
    pub fn print(&self, name: &str, value: impl Display) {
        let to_one_line = |text: &str| text.replace(char::is_control, " ");
        let fact = (to_one_line(name), to_one_line(&value.to_string()));
        self.printed_facts().lock().push(fact);
    }

    /// All that [`Context::print`] was given.
    pub(crate) fn render_output(&self) -> String {
        let facts = self.printed_facts().lock();
        if facts.is_empty() {
            return String::new();
        }
        let format = self.output_format();
        let mut lines = String::new();
        for (name, value) in facts.iter() {
            lines.push_str(&match format {
                OutputFormat::Text => format!("{name}: {value}\n"),
                OutputFormat::Xml => {
                    format!(
                        "  <fact name=\"{}\">{}</fact>\n",
                        escape(name),
                        escape(value)
                    )
                }
                OutputFormat::Html => {
                    format!("  <dt>{}</dt><dd>{}</dd>\n", escape(name), escape(value))
                }
            });
        }
        match format {
            OutputFormat::Text => lines,
            OutputFormat::Xml => format!("<agent-output>\n{lines}</agent-output>\n"),
            OutputFormat::Html => format!("<dl>\n{lines}</dl>\n"),
        }
    }
}
