//! `#[derive(Parameters)]`. It only describes the fields; the SDK does the rest.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DataStruct, DeriveInput, Error, Fields, RangeLimits, Result};

use crate::field::{Field, doc, is_skipped};

pub fn expand(input: &DeriveInput) -> TokenStream {
    let name = &input.ident;
    let description = doc(&input.attrs);
    let skipped: Vec<_> = match &input.data {
        Data::Struct(data) => data
            .fields
            .iter()
            .filter(|field| is_skipped(field))
            .map(|field| &field.ident)
            .collect(),
        _ => Vec::new(),
    };
    let (specs, body, error) = match fields(input) {
        Ok(fields) => {
            let values = fields
                .iter()
                .enumerate()
                .map(|(index, Field { ident, ty, .. })| quote_spanned!(ty.span()=> #ident: source.get::<#ty>(#index)?));
            (
                fields.iter().map(spec).collect(),
                quote!(::core::result::Result::Ok(Self { #(#values,)* #(#skipped: ::core::default::Default::default(),)* })),
                fields.iter().map(default_check).collect(),
            )
        }
        // The impl is still made, so that one mistake gives one error.
        Err(error) => (
            Vec::new(),
            quote!(::core::unreachable!()),
            error.into_compile_error(),
        ),
    };
    quote! {
        #error
        impl ::ocf_sdk::Parameters for #name {
            const DESCRIPTION: &'static str = #description;
            const SPECS: &'static [::ocf_sdk::__derive::Spec] = &[#(#specs),*];

            fn read(source: &::ocf_sdk::__derive::Source<'_>) -> ::ocf_sdk::Result<Self> {
                #body
            }

            fn __roles() -> ::core::option::Option<::ocf_sdk::__derive::Roles<Self>> {
                #[allow(unused_imports)]
                use ::ocf_sdk::__derive::NoRoles as _;
                ::ocf_sdk::__derive::RolesOf::<Self>(::core::marker::PhantomData).roles()
            }
        }
    }
}

fn fields(input: &DeriveInput) -> Result<Vec<Field<'_>>> {
    let declared = match &input.data {
        Data::Struct(DataStruct {
            fields: fields @ Fields::Named(_),
            ..
        }) if !fields.iter().all(is_skipped) && input.generics.params.is_empty() => fields,
        _ => {
            return Err(Error::new_spanned(
                &input.ident,
                "parameters are a struct without generics, with at least one named field as OCF 1.1 demands",
            ));
        }
    };
    if doc(&input.attrs).is_empty() {
        return Err(Error::new_spanned(
            &input.ident,
            "this struct needs a doc comment, which becomes the agent's description",
        ));
    }
    let fields = declared
        .iter()
        .filter(|field| !is_skipped(field))
        .filter_map(|field| Some(Field::read(field, field.ident.as_ref()?)))
        .collect::<Result<Vec<Field>>>()?;
    let mut seen = std::collections::HashSet::new();
    let repeated = fields
        .iter()
        .flat_map(|field| [&field.name].into_iter().chain(&field.formerly))
        .find(|name| !seen.insert(name.value()));
    match repeated {
        Some(name) => Err(Error::new(
            name.span(),
            "another parameter already has this name",
        )),
        None => Ok(fields),
    }
}

fn option(value: Option<impl ToTokens>) -> TokenStream {
    value.map_or_else(
        || quote!(::core::option::Option::None),
        |value| quote!(::core::option::Option::Some(#value)),
    )
}

fn spec(field: &Field) -> TokenStream {
    let Field {
        name,
        doc,
        ty,
        reloadable,
        deprecated,
        ..
    } = field;
    let default = option(field.default.as_ref().map(|(_, text)| text));
    let unique = option(field.unique.as_ref());
    let formerly = option(field.formerly.as_ref());
    let mut spec = quote_spanned!(ty.span()=> ::ocf_sdk::__derive::Spec::of::<#ty>);
    spec.extend(quote!((#name, #doc, #default, #unique, #formerly, #reloadable, #deprecated)));
    if let Some(range) = &field.range {
        let less = i128::from(matches!(range.limits, RangeLimits::HalfOpen(_)));
        let low = option(range.start.as_ref().map(|low| quote!((#low) as i128)));
        let high = option(
            range
                .end
                .as_ref()
                .map(|high| quote!((#high) as i128 - #less)),
        );
        spec = quote_spanned!(range.span()=> ::ocf_sdk::__derive::Spec::within(#spec, #low, #high));
    }
    spec
}

/// Has the compiler point at a default that its own parameter would refuse.
fn default_check(field: &Field) -> TokenStream {
    let Some((written, _)) = &field.default else {
        return TokenStream::new();
    };
    let spec = spec(field);
    quote_spanned!(written.span()=> const _: () = if let ::core::option::Option::Some(problem) = #spec.default_problem() { ::core::panic!("{}", problem) };)
}
