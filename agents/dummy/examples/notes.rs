//! An agent that keeps a note in every scope of attribute, and reads those of the other nodes.
//!
//! The default note has all that Pacemaker's tools quote or refuse, so the tests use it on each
//! release.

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

/// An attribute that holds the note.
struct Attribute<'a> {
    scope: Scope<'a>,
    name: String,
}

fn attributes_of<'a>(cx: &Context, node: &'a str) -> [Attribute<'a>; 3] {
    let attribute = |scope, suffix| Attribute {
        scope,
        name: format!("{}-{suffix}", cx.instance()),
    };
    [
        attribute(Scope::Private(node), "private"),
        attribute(Scope::Transient(node), "transient"),
        attribute(Scope::Permanent(node), "permanent"),
    ]
}

impl Agent for Notes {
    fn observe(&self, cx: &Context) -> Result<State> {
        for node in cx.members()? {
            for Attribute { scope, name } in attributes_of(cx, &node) {
                if let Some(value) = cx.attribute(scope, &name)?
                    && value != self.note
                {
                    return Err(Error::attempt(format_args!(
                        "{name} of {node} reads {value}"
                    )));
                }
            }
        }
        let [private, ..] = attributes_of(cx, cx.node());
        let is_written = cx.attribute(private.scope, &private.name)?.is_some();
        Ok(if is_written {
            State::Running
        } else {
            State::Stopped
        })
    }

    fn start(&self, cx: &Context) -> Result {
        for Attribute { scope, name } in attributes_of(cx, cx.node()) {
            cx.set_attribute(scope, &name, &self.note)?;
        }
        Ok(())
    }

    fn stop(&self, cx: &Context) -> Result {
        for Attribute { scope, name } in attributes_of(cx, cx.node()) {
            cx.delete_attribute(scope, &name)?;
        }
        Ok(())
    }
}

fn main() -> ExitCode {
    Definition::<Notes>::new("notes").run()
}
