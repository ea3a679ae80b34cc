//! What a field's attributes say about its parameter.

use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::{
    Attribute, Error, Expr, ExprLit, ExprRange, Ident, Lit, LitStr, Result, Token, Type, UnOp,
};

const OPTIONS: &str = "default, range, unique, reloadable, name, formerly, deprecated and skip";

pub struct Field<'a> {
    pub ident: &'a Ident,
    pub ty: &'a Type,
    pub name: LitStr,
    pub doc: String,
    /// As written, and as text.
    pub default: Option<(Expr, String)>,
    pub range: Option<ExprRange>,
    pub unique: Option<String>,
    pub reloadable: bool,
    pub deprecated: bool,
    pub formerly: Option<LitStr>,
}

/// A doc comment, with the lines of each paragraph joined.
pub fn doc(attributes: &[Attribute]) -> String {
    let line = |attribute: &Attribute| match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit {
            lit: Lit::Str(text),
            ..
        }) if attribute.path().is_ident("doc") => Some(text.value().trim().to_owned()),
        _ => None,
    };
    let lines: Vec<String> = attributes.iter().filter_map(line).collect();
    lines
        .split(String::is_empty)
        .filter(|lines| !lines.is_empty())
        .map(|lines| lines.join(" "))
        .collect::<Vec<_>>()
        .join("\n\n")
}

pub fn is_skipped(field: &syn::Field) -> bool {
    field.attrs.iter().any(|attribute| {
        attribute.path().is_ident("ocf")
            && attribute
                .parse_args::<Ident>()
                .is_ok_and(|word| word == "skip")
    })
}

impl<'a> Field<'a> {
    pub fn read(field: &'a syn::Field, ident: &'a Ident) -> Result<Self> {
        let mut read = Self {
            ident,
            ty: &field.ty,
            name: LitStr::new(&ident.unraw().to_string(), ident.span()),
            doc: doc(&field.attrs),
            default: None,
            range: None,
            unique: None,
            reloadable: false,
            deprecated: false,
            formerly: None,
        };
        for attribute in field
            .attrs
            .iter()
            .filter(|attribute| attribute.path().is_ident("ocf"))
        {
            attribute.parse_nested_meta(|option| read.take(&option))?;
        }
        if read.doc.is_empty() {
            return Err(Error::new_spanned(
                ident,
                "this parameter needs a doc comment, which becomes its description",
            ));
        }
        for name in [&read.name].into_iter().chain(&read.formerly) {
            let text = name.value();
            if text.is_empty()
                || !text
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
            {
                return Err(Error::new(
                    name.span(),
                    "a parameter's name consists of ASCII letters, digits, `_` and `-`",
                ));
            } else if text.starts_with("CRM_meta_") || text == "crm_feature_set" {
                return Err(Error::new(
                    name.span(),
                    "Pacemaker sets a variable of this name itself",
                ));
            }
        }
        read.unique = read.unique.take().map(|group| {
            if group.is_empty() {
                read.name.value()
            } else {
                group
            }
        });
        Ok(read)
    }

    fn take(&mut self, option: &ParseNestedMeta) -> Result<()> {
        match option.path.get_ident().map(Ident::to_string).as_deref() {
            Some("default") => {
                let written: Expr = option.value()?.parse()?;
                let text = literal(&written).ok_or_else(|| {
                    Error::new_spanned(
                        &written,
                        "a default is text in quotes, a whole number or a boolean",
                    )
                })?;
                self.default = Some((written, text));
            }
            Some("range") => self.range = Some(option.value()?.parse()?),
            Some("unique") if option.input.peek(Token![=]) => {
                self.unique = Some(option.value()?.parse::<LitStr>()?.value())
            }
            Some("unique") => self.unique = Some(String::new()),
            Some("reloadable") => self.reloadable = true,
            Some("deprecated") => self.deprecated = true,
            Some("name") => self.name = option.value()?.parse()?,
            Some("formerly") => self.formerly = Some(option.value()?.parse()?),
            Some("skip") => return Err(option.error("`skip` stands alone")),
            Some("required") => {
                return Err(option
                    .error("a parameter is required unless it has a default or is an `Option`"));
            }
            _ => return Err(option.error(format!("unknown option; the options are {OPTIONS}"))),
        }
        Ok(())
    }
}

fn literal(expression: &Expr) -> Option<String> {
    match expression {
        Expr::Lit(ExprLit {
            lit: Lit::Str(text),
            ..
        }) => Some(text.value()),
        Expr::Lit(ExprLit {
            lit: Lit::Int(number),
            ..
        }) => Some(number.base10_digits().into()),
        Expr::Lit(ExprLit {
            lit: Lit::Bool(truth),
            ..
        }) => Some(truth.value.to_string()),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
            Some(format!("-{}", literal(&unary.expr)?))
        }
        _ => None,
    }
}
