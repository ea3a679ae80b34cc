//! Reading an agent's parameters.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::value::{boolean, is_among};
use crate::{Error, Kind, Result, Value};

const INSTANCE: &str = "{instance}";

/// A struct whose fields are an agent's parameters. Derive it.
///
/// Doc comments become descriptions: the first paragraph is the short one. A field's type gives
/// its parsing and its place in the metadata; see [`Value`]. A parameter is required unless it has
/// a default or is an `Option`, a `Vec` or a `bool`. An empty value counts as unset.
///
/// ```
/// use std::{path::PathBuf, time::Duration};
/// use ocf_sdk::{Choice, Parameters, Secret};
///
/// #[derive(Choice)]
/// enum Eviction { Lru, NoEviction }
///
/// /// A cache server.
/// #[derive(Parameters)]
/// struct Cache {
///     /// The port to listen on.
///     #[ocf(unique, default = 6000, range = 1024..)]
///     port: u16,
///     /// Where to keep the data.
///     #[ocf(unique, default = "/var/lib/cache/{instance}", formerly = "datadir")]
///     directory: PathBuf,
///     /// What to do when it is full.
///     #[ocf(reloadable, default = "lru")]
///     eviction: Eviction,
///     /// How long entries last.
///     lifetime: Option<Duration>,
///     /// The administrator's password.
///     password: Secret,
/// }
/// ```
///
/// | In `#[ocf(...)]` | Meaning |
/// |---|---|
/// | `default = 80` | The value when unset. In text, `{instance}` stands for the resource's name. |
/// | `range = 1..=9` | The numbers allowed. |
/// | `unique` | It identifies the resource: no two may have the same value. |
/// | `unique = "group"` | No two resources may agree in all parameters of this group. |
/// | `reloadable` | A change needs no restart; see [`Definition::reload_agent`](crate::Definition::reload_agent). |
/// | `name = "other"` | Its name in the cluster, if not the field's. |
/// | `formerly = "old"` | A deprecated name, which still works and is advertised as replaced by this one. |
/// | `skip` | The field is no parameter, and begins each action with its `Default`. |
/// | `deprecated` | It is on its way out, with no replacement. |
pub trait Parameters: Sized {
    #[doc(hidden)]
    const DESCRIPTION: &'static str;
    #[doc(hidden)]
    const SPECS: &'static [Spec];
    #[doc(hidden)]
    fn read(source: &Source<'_>) -> Result<Self>;
    #[doc(hidden)]
    fn __roles() -> Option<crate::definition::Roles<Self>> {
        None
    }
}

#[doc(hidden)]
pub struct Spec {
    pub(crate) name: &'static str,
    pub(crate) doc: &'static str,
    pub(crate) kind: Kind,
    pub(crate) unique: Option<&'static str>,
    pub(crate) formerly: Option<&'static str>,
    pub(crate) reloadable: bool,
    pub(crate) deprecated: bool,
    /// `None` if it is required.
    pub(crate) default: Option<&'static str>,
    limits: (i128, i128),
    pub(crate) has_range: bool,
}

#[doc(hidden)]
impl Spec {
    pub const fn of<T: Value>(
        name: &'static str,
        doc: &'static str,
        default: Option<&'static str>,
        unique: Option<&'static str>,
        formerly: Option<&'static str>,
        reloadable: bool,
        deprecated: bool,
    ) -> Self {
        let default = if default.is_some() {
            default
        } else {
            T::IMPLIED
        };
        Self {
            name,
            doc,
            kind: T::KIND,
            unique,
            formerly,
            reloadable,
            deprecated,
            default,
            limits: T::LIMITS,
            has_range: false,
        }
    }

    #[track_caller]
    pub const fn within(mut self, low: Option<i128>, high: Option<i128>) -> Self {
        assert!(
            matches!(self.kind, Kind::Integer),
            "only an integer can have a range"
        );
        self.has_range = true;
        if let Some(low) = low {
            self.limits.0 = low;
        }
        if let Some(high) = high {
            self.limits.1 = high;
        }
        self
    }

    const fn admits(&self, number: &str) -> bool {
        matches!(i128::from_str_radix(number, 10), Ok(number) if self.limits.0 <= number && number <= self.limits.1)
    }

    pub const fn default_problem(&self) -> Option<&'static str> {
        match (self.kind, self.default) {
            (Kind::Integer, Some(default)) if !self.admits(default) => {
                Some("this default is not a whole number in the parameter's range")
            }
            (Kind::Boolean, Some(default)) if boolean(default).is_none() => {
                Some("this default is not a boolean")
            }
            (Kind::Select(words), Some(default)) if !is_among(default, words) => {
                Some("this default is not one of the choices, which are in kebab-case")
            }
            (Kind::Secret, Some(_)) => Some("a secret has no default, since metadata is public"),
            _ => None,
        }
    }

    pub(crate) fn range(&self) -> String {
        format!("a whole number from {} to {}", self.limits.0, self.limits.1)
    }

    /// The value that the cluster gives, under either name.
    fn given<'a>(&self, given: &'a Given) -> Option<&'a String> {
        let mut names = [self.name].into_iter().chain(self.formerly);
        names.find_map(|name| given.get(name).filter(|text| !text.is_empty()))
    }

    pub(crate) fn default_varies(&self) -> bool {
        self.default
            .is_some_and(|default| default.contains(INSTANCE))
    }
}

/// Parameters by name, as the cluster gives them.
pub(crate) type Given = BTreeMap<String, String>;

#[doc(hidden)]
pub struct Source<'a> {
    specs: &'static [Spec],
    given: &'a Given,
    instance: &'a str,
    /// Whether a default may stand in for a bad value that does not identify the resource.
    lenient: bool,
}

pub(crate) fn read<P: Parameters>(given: &Given, instance: &str, lenient: bool) -> Result<P> {
    P::read(&Source {
        specs: P::SPECS,
        given,
        instance,
        lenient,
    })
}

/// The values of the `unique` parameters that are absolute paths, whether or not the others can be read.
pub(crate) fn identifying_paths<P: Parameters>(given: &Given, instance: &str) -> Vec<PathBuf> {
    let value = |spec: &Spec| {
        let default = spec
            .default
            .map(|default| default.replace(INSTANCE, instance));
        spec.given(given).cloned().or(default)
    };
    let unique = P::SPECS
        .iter()
        .filter(|spec| spec.unique.is_some() && spec.kind != Kind::Secret);
    unique
        .filter_map(value)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .collect()
}

#[doc(hidden)]
impl Source<'_> {
    pub fn get<T: Value>(&self, index: usize) -> Result<T> {
        let spec = &self.specs[index];
        let parse = |text: &str| {
            let out_of_range =
                spec.kind == Kind::Integer && !text.is_empty() && !spec.admits(text.trim());
            let expected = match T::parse(text) {
                _ if out_of_range => spec.range(),
                Ok(value) if !text.contains(char::REPLACEMENT_CHARACTER) => return Ok(value),
                Ok(_) => "UTF-8 text".into(),
                Err(expected) => expected,
            };
            let instead = if spec.kind == Kind::Secret {
                String::new()
            } else {
                format!(", not {text:?}")
            };
            Err(Error::everywhere(format!(
                "{} must be {expected}{instead}",
                spec.name
            )))
        };
        let default = || match spec.default {
            Some(default) => parse(&default.replace(INSTANCE, self.instance)),
            None => Err(Error::everywhere(format!(
                "the parameter {} is required",
                spec.name
            ))),
        };
        match spec.given(self.given).map(|text| parse(text)) {
            Some(Err(_)) if self.lenient && spec.unique.is_none() => default(),
            Some(result) => result,
            None => default(),
        }
    }
}
