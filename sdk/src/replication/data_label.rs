//! What the SDK must remember of a copy's data across a reboot.
//!
//! It is the permanent node attribute `RESOURCE-data`. Only services with a history, synchronous
//! replication or repairs have one. In a bundle it stays with the host, as the data does.

use crate::election::{VERSION, find_field};
use crate::{Context, Error, Result, Scope};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DataLabel {
    /// The last generation that the copy has led or followed. It is written before either begins.
    pub generation: u32,
    /// Whether a repair has begun, and none has succeeded since.
    pub is_incomplete: bool,
}

fn attribute_name(cx: &Context) -> String {
    format!("{}-data", cx.instance())
}

impl DataLabel {
    pub fn read(cx: &Context) -> Result<Self> {
        let name = attribute_name(cx);
        let Some(text) = cx.attribute(Scope::Permanent(cx.node()), &name)? else {
            return Ok(Self::default());
        };
        Self::parse(&text).ok_or_else(|| {
            Error::attempt(format!("the node attribute {name} cannot be read: {text}"))
        })
    }

    fn parse(text: &str) -> Option<Self> {
        if find_field(text, "version")? != VERSION {
            return None;
        }
        Some(Self {
            generation: find_field(text, "generation")?.parse().ok()?,
            is_incomplete: find_field(text, "incomplete")?.parse().ok()?,
        })
    }

    pub fn write(self, cx: &Context) -> Result {
        let text = format!(
            "version={VERSION} generation={} incomplete={}",
            self.generation, self.is_incomplete
        );
        cx.set_attribute(Scope::Permanent(cx.node()), &attribute_name(cx), &text)
    }
}
