//! `#[derive(Parameters)]`. It only describes the fields; the SDK does the rest.

use std::collections::HashSet;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Fields, RangeLimits, Result};

use crate::attributes::doc_text;
use crate::field::{Field, is_skipped};

pub fn expand(input: &DeriveInput) -> TokenStream {
    match read_fields(input) {
        Ok(fields) => {
            let default_checks = fields.iter().map(quote_default_check);
            let specs: Vec<TokenStream> = fields.iter().map(quote_spec).collect();
            let implementation = quote_impl(input, &specs, quote_constructor(input, &fields));
            quote!(#(#default_checks)* #implementation)
        }
        Err(error) => {
            let error = error.into_compile_error();
            // The impl is still made, so that one mistake gives one error.
            let implementation = quote_impl(input, &[], quote!(::core::unreachable!()));
            quote!(#error #implementation)
        }
    }
}

fn quote_impl(input: &DeriveInput, specs: &[TokenStream], constructor: TokenStream) -> TokenStream {
    let name = &input.ident;
    let description = doc_text(&input.attrs);
    quote! {
        impl ::ocf_sdk::Parameters for #name {
            const DESCRIPTION: &'static str = #description;
            const SPECS: &'static [::ocf_sdk::__derive::ParameterSpec] = &[#(#specs),*];

            fn read(source: &::ocf_sdk::__derive::ParameterReader<'_>) -> ::ocf_sdk::Result<Self> {
                #constructor
            }

            fn __roles() -> ::core::option::Option<::ocf_sdk::__derive::Roles<Self>> {
                #[allow(unused_imports)]
                use ::ocf_sdk::__derive::NoRoles as _;
                ::ocf_sdk::__derive::RolesOf::<Self>(::core::marker::PhantomData).roles()
            }
        }
    }
}

/// The body of `read`.
fn quote_constructor(input: &DeriveInput, fields: &[Field]) -> TokenStream {
    let mut initializers = Vec::new();
    for (index, Field { ident, ty, .. }) in fields.iter().enumerate() {
        initializers.push(quote_spanned!(ty.span()=> #ident: source.get::<#ty>(#index)?));
    }
    if let Data::Struct(data) = &input.data {
        for skipped in data.fields.iter().filter(|field| is_skipped(field)) {
            let ident = &skipped.ident;
            initializers.push(quote!(#ident: ::core::default::Default::default()));
        }
    }
    quote!(::core::result::Result::Ok(Self { #(#initializers,)* }))
}

fn read_fields(input: &DeriveInput) -> Result<Vec<Field<'_>>> {
    let declared = require_plain_struct(input)?;
    if doc_text(&input.attrs).is_empty() {
        return Err(Error::new_spanned(
            &input.ident,
            "this struct needs a doc comment, which becomes the agent's description",
        ));
    }
    let mut fields = Vec::new();
    for field in declared {
        if !is_skipped(field)
            && let Some(ident) = &field.ident
        {
            fields.push(Field::read(field, ident)?);
        }
    }
    let mut taken_names = HashSet::new();
    for name in fields.iter().flat_map(Field::names) {
        if !taken_names.insert(name.value()) {
            return Err(Error::new(
                name.span(),
                "another parameter already has this name",
            ));
        }
    }
    Ok(fields)
}

fn require_plain_struct(input: &DeriveInput) -> Result<&Fields> {
    if let Data::Struct(data) = &input.data
        && matches!(data.fields, Fields::Named(_))
        && !data.fields.iter().all(is_skipped)
        && input.generics.params.is_empty()
    {
        return Ok(&data.fields);
    }
    Err(Error::new_spanned(
        &input.ident,
        "parameters are a struct without generics, with at least one named field as OCF 1.1 demands",
    ))
}

fn quote_option(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}

/// A constant expression for the field's `ParameterSpec`.
fn quote_spec(field: &Field) -> TokenStream {
    let Field {
        name,
        doc,
        ty,
        is_reloadable,
        is_deprecated,
        ..
    } = field;
    let default = quote_option(field.default.as_ref().map(|default| &default.text));
    let unique_group = quote_option(field.unique_group.as_ref());
    let former_name = quote_option(field.former_name.as_ref());
    let constructor = quote_spanned!(ty.span()=> ::ocf_sdk::__derive::ParameterSpec::new::<#ty>);
    let spec = quote! {
        #constructor(::ocf_sdk::__derive::Declaration {
            name: #name,
            doc: #doc,
            default: #default,
            unique_group: #unique_group,
            former_name: #former_name,
            is_reloadable: #is_reloadable,
            is_deprecated: #is_deprecated,
        })
    };
    let Some(range) = &field.range else {
        return spec;
    };
    let excluded = i128::from(matches!(range.limits, RangeLimits::HalfOpen(_)));
    let min = range.start.as_ref().map(|start| quote!((#start) as i128));
    let max = range
        .end
        .as_ref()
        .map(|end| quote!((#end) as i128 - #excluded));
    let min = quote_option(min);
    let max = quote_option(max);
    quote_spanned!(range.span()=> ::ocf_sdk::__derive::ParameterSpec::with_range(#spec, #min, #max))
}

/// Has the compiler point at a default that its own parameter would refuse.
fn quote_default_check(field: &Field) -> TokenStream {
    let Some(default) = &field.default else {
        return TokenStream::new();
    };
    let spec = quote_spec(field);
    quote_spanned! {default.written.span()=>
        const _: () = if let ::core::option::Option::Some(problem) = #spec.default_problem() {
            ::core::panic!("{}", problem)
        };
    }
}
