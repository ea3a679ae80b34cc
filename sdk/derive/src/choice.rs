//! `#[derive(Choice)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, Fields, LitStr, Result, Variant};

use crate::attributes::ocf_attributes;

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
    let words = variants
        .iter()
        .map(spelling)
        .collect::<Result<Vec<String>>>()?;
    let idents = variants.iter().map(|variant| &variant.ident);
    let expected = format!("one of {}", words.join(", "));
    Ok(quote! {
        impl ::ocf_sdk::Value for #name {
            const KIND: ::ocf_sdk::Kind = ::ocf_sdk::Kind::Select(&[#(#words),*]);

            fn parse(text: &str) -> ::core::result::Result<Self, ::std::string::String> {
                #(
                    if text.trim().eq_ignore_ascii_case(#words) {
                        return ::core::result::Result::Ok(Self::#idents);
                    }
                )*
                ::core::result::Result::Err(#expected.into())
            }
        }
    })
}

/// The word that selects the variant.
fn spelling(variant: &Variant) -> Result<String> {
    if !matches!(variant.fields, Fields::Unit) {
        return Err(Error::new_spanned(
            &variant.fields,
            "a variant of a choice holds no data",
        ));
    }
    let mut word = to_kebab_case(&variant.ident.to_string());
    for attribute in ocf_attributes(&variant.attrs) {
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

fn to_kebab_case(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let mut kebab = String::new();
    for (index, letter) in letters.iter().enumerate() {
        if index > 0 && letter.is_uppercase() {
            // In TLSOnly, only the O begins a word.
            let follows_capital = letters[index - 1].is_uppercase();
            let precedes_lowercase = letters
                .get(index + 1)
                .is_some_and(|next| next.is_lowercase());
            if !follows_capital || precedes_lowercase {
                kebab.push('-');
            }
        }
        kebab.extend(letter.to_lowercase());
    }
    kebab
}
