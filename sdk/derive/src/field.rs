//! What a field's attributes say about its parameter.

use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::{Error, Expr, ExprRange, Ident, Lit, LitStr, Result, Token, Type, UnOp};

use crate::attributes::{doc_text, ocf_attributes};

const OPTIONS: &str = "default, range, unique, reloadable, name, formerly, deprecated and skip";

/// A field that is a parameter.
pub struct Field<'a> {
    pub ident: &'a Ident,
    pub ty: &'a Type,
    pub name: LitStr,
    pub doc: String,
    pub default: Option<DefaultValue>,
    pub range: Option<ExprRange>,
    pub unique_group: Option<String>,
    pub is_reloadable: bool,
    pub is_deprecated: bool,
    pub former_name: Option<LitStr>,
}

pub struct DefaultValue {
    /// For errors to point at.
    pub written: Expr,
    pub text: String,
}

pub fn is_skipped(field: &syn::Field) -> bool {
    let mut words =
        ocf_attributes(&field.attrs).filter_map(|attribute| attribute.parse_args::<Ident>().ok());
    words.any(|word| word == "skip")
}

impl<'a> Field<'a> {
    pub fn read(field: &'a syn::Field, ident: &'a Ident) -> Result<Self> {
        let mut parameter = Self {
            ident,
            ty: &field.ty,
            name: LitStr::new(&ident.unraw().to_string(), ident.span()),
            doc: doc_text(&field.attrs),
            default: None,
            range: None,
            unique_group: None,
            is_reloadable: false,
            is_deprecated: false,
            former_name: None,
        };
        for attribute in ocf_attributes(&field.attrs) {
            attribute.parse_nested_meta(|option| parameter.apply_option(&option))?;
        }
        if parameter.doc.is_empty() {
            return Err(Error::new_spanned(
                ident,
                "this parameter needs a doc comment, which becomes its description",
            ));
        }
        for name in parameter.names() {
            check_name(name)?;
        }
        // A plain `unique` makes a group of its own. Only here is its name known for sure.
        if parameter.unique_group.as_deref() == Some("") {
            parameter.unique_group = Some(parameter.name.value());
        }
        Ok(parameter)
    }

    /// Its name, and any former one.
    pub fn names(&self) -> impl Iterator<Item = &LitStr> {
        std::iter::once(&self.name).chain(&self.former_name)
    }

    fn apply_option(&mut self, option: &ParseNestedMeta) -> Result<()> {
        match option.path.get_ident().map(Ident::to_string).as_deref() {
            Some("default") => {
                let written: Expr = option.value()?.parse()?;
                let text = literal_text(&written).ok_or_else(|| {
                    Error::new_spanned(
                        &written,
                        "a default is text in quotes, a whole number or a boolean",
                    )
                })?;
                self.default = Some(DefaultValue { written, text });
            }
            Some("range") => self.range = Some(option.value()?.parse()?),
            Some("unique") if option.input.peek(Token![=]) => {
                self.unique_group = Some(option.value()?.parse::<LitStr>()?.value())
            }
            Some("unique") => self.unique_group = Some(String::new()),
            Some("reloadable") => self.is_reloadable = true,
            Some("deprecated") => self.is_deprecated = true,
            Some("name") => self.name = option.value()?.parse()?,
            Some("formerly") => self.former_name = Some(option.value()?.parse()?),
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

fn check_name(name: &LitStr) -> Result<()> {
    let text = name.value();
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || "_-".contains(character);
    if text.is_empty() || !text.chars().all(is_allowed) {
        return Err(Error::new(
            name.span(),
            "a parameter's name consists of ASCII letters, digits, `_` and `-`",
        ));
    }
    if text.starts_with("CRM_meta_") || text == "crm_feature_set" {
        return Err(Error::new(
            name.span(),
            "Pacemaker sets a variable of this name itself",
        ));
    }
    Ok(())
}

/// A literal as the cluster would give it.
fn literal_text(expression: &Expr) -> Option<String> {
    match expression {
        Expr::Lit(literal) => match &literal.lit {
            Lit::Str(text) => Some(text.value()),
            Lit::Int(number) => Some(number.base10_digits().into()),
            Lit::Bool(boolean) => Some(boolean.value.to_string()),
            _ => None,
        },
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
            Some(format!("-{}", literal_text(&unary.expr)?))
        }
        _ => None,
    }
}
