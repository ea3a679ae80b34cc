//! Derive macros of `ocf-sdk`. Use them through that crate, which documents them.

mod attributes;
mod choice;
mod field;
mod parameters;

use proc_macro::TokenStream;
use syn::{DeriveInput, parse_macro_input};

/// Makes a struct's fields an agent's parameters. See the trait of the same name.
#[proc_macro_derive(Parameters, attributes(ocf))]
pub fn derive_parameters(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    parameters::expand(&input).into()
}

/// Makes an enum a parameter type with a fixed list of values: its variants in kebab-case.
///
/// `#[ocf(name = "...")]` on a variant chooses another spelling. Letter case is ignored when
/// reading.
#[proc_macro_derive(Choice, attributes(ocf))]
pub fn derive_choice(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    choice::expand(&input)
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}
