//! XML as a small owned tree that remembers where everything stood.

mod element;
mod parser;

pub use element::{Attribute, Element};
pub use parser::{convert, decode, parse, root_name};
