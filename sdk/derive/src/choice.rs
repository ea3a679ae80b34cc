//! `#[derive(Choice)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, Fields, LitStr, Result, Variant};

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let name = &input.ident;
    let variants = match &input.data {
        Data::Enum(data) if !data.variants.is_empty() => &data.variants,
        _ => {
            return Err(Error::new_spanned(
                name,
                "a choice is an enum with at least one variant",
            ));
        }
    };
    let words = variants.iter().map(word).collect::<Result<Vec<String>>>()?;
    let idents = variants.iter().map(|variant| &variant.ident);
    let expected = format!("one of {}", words.join(", "));
    Ok(quote! {
        impl ::ocf_sdk::Value for #name {
            const KIND: ::ocf_sdk::Kind = ::ocf_sdk::Kind::Select(&[#(#words),*]);

            fn parse(text: &str) -> ::core::result::Result<Self, ::std::string::String> {
                #(if text.trim().eq_ignore_ascii_case(#words) { return ::core::result::Result::Ok(Self::#idents); })*
                ::core::result::Result::Err(#expected.into())
            }
        }
    })
}

fn word(variant: &Variant) -> Result<String> {
    if !matches!(variant.fields, Fields::Unit) {
        return Err(Error::new_spanned(
            &variant.fields,
            "a variant of a choice holds no data",
        ));
    }
    let mut word = String::new();
    let letters: Vec<char> = variant.ident.to_string().chars().collect();
    for (place, letter) in letters.iter().enumerate() {
        // In TLSOnly, only the O begins a word.
        let is_lower = |place: usize| {
            letters
                .get(place)
                .is_some_and(|letter| letter.is_lowercase())
        };
        let begins_word = place > 0
            && letter.is_uppercase()
            && (!letters[place - 1].is_uppercase() || is_lower(place + 1));
        word.extend(begins_word.then_some('-'));
        word.extend(letter.to_lowercase());
    }
    for attribute in variant
        .attrs
        .iter()
        .filter(|attribute| attribute.path().is_ident("ocf"))
    {
        attribute.parse_nested_meta(|option| {
            if !option.path.is_ident("name") {
                return Err(option.error("unknown option; a variant takes only `name`"));
            }
            word = option.value()?.parse::<LitStr>()?.value();
            Ok(())
        })?;
    }
    Ok(word)
}
