//! An agent that keeps a note in every scope of attribute, and reads those of the other nodes.
//!
//! The default note has all that Pacemaker's tools quote or refuse, so the tests use it on each release.

use std::process::ExitCode;

use ocf_sdk::{Agent, Context, Definition, Error, Parameters, Result, Scope, State};

/// A resource that is nothing but attributes.
///
/// It fails if one of them does not read as it was written.
#[derive(Parameters)]
struct Notes {
    /// The text of the note.
    #[ocf(default = r#"-INFINITY "a" 'b' \"c\" \n\t <&> value="d" é"#)]
    note: String,
}

fn places<'a>(cx: &Context, node: &'a str) -> [(Scope<'a>, String); 3] {
    [
        (Scope::Private(node), "private"),
        (Scope::Transient(node), "transient"),
        (Scope::Permanent(node), "permanent"),
    ]
    .map(|(scope, kind)| (scope, format!("{}-{kind}", cx.instance())))
}

impl Agent for Notes {
    fn observe(&self, cx: &Context) -> Result<State> {
        for node in cx.members()? {
            for (scope, name) in places(cx, &node) {
                if let Some(garbled) = cx
                    .attribute(scope, &name)?
                    .filter(|value| *value != self.note)
                {
                    return Err(Error::attempt(format_args!(
                        "{name} of {node} reads {garbled}"
                    )));
                }
            }
        }
        let [(scope, name), ..] = places(cx, cx.node());
        let is_written = cx.attribute(scope, &name)?.is_some();
        Ok(if is_written {
            State::Running
        } else {
            State::Stopped
        })
    }

    fn start(&self, cx: &Context) -> Result {
        places(cx, cx.node())
            .into_iter()
            .try_for_each(|(scope, name)| cx.set_attribute(scope, &name, &self.note))
    }

    fn stop(&self, cx: &Context) -> Result {
        places(cx, cx.node())
            .into_iter()
            .try_for_each(|(scope, name)| cx.delete_attribute(scope, &name))
    }
}

fn main() -> ExitCode {
    Definition::<Notes>::new("notes").run()
}
