//! Reading an agent's parameters.

use std::path::PathBuf;

use crate::context::RawParameters;
use crate::parameter_spec::ParameterSpec;
use crate::roles::Roles;
use crate::{Error, Kind, Result, Value};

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
/// | `unique` | It identifies the resource: no two may have the same value. A file at such a path counts as [a sign of life](crate#bad-parameters), so do not mark a configuration file. |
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
    const SPECS: &'static [ParameterSpec];
    #[doc(hidden)]
    fn read(reader: &ParameterReader<'_>) -> Result<Self>;
    #[doc(hidden)]
    fn __roles() -> Option<Roles<Self>> {
        None
    }
}

/// What happens to a value that cannot be parsed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum BadValues {
    Refuse,
    /// The default stands in for it, unless the parameter identifies the resource.
    UseDefault,
}

/// Gives derived code the value of each field.
#[doc(hidden)]
pub struct ParameterReader<'a> {
    specs: &'static [ParameterSpec],
    given: &'a RawParameters,
    instance: &'a str,
    bad_values: BadValues,
}

#[doc(hidden)]
impl ParameterReader<'_> {
    pub fn get<T: Value>(&self, index: usize) -> Result<T> {
        let spec = &self.specs[index];
        if let Some(text) = spec.find_value(self.given) {
            let parsed = spec.parse(text);
            let may_use_default =
                self.bad_values == BadValues::UseDefault && spec.unique_group.is_none();
            if parsed.is_ok() || !may_use_default {
                return parsed;
            }
        }
        match spec.default_for(self.instance) {
            Some(default) => spec.parse(&default),
            None => Err(Error::everywhere(format!(
                "the parameter {} is required",
                spec.name
            ))),
        }
    }
}

pub(crate) fn read<P: Parameters>(
    given: &RawParameters,
    instance: &str,
    bad_values: BadValues,
) -> Result<P> {
    P::read(&ParameterReader {
        specs: P::SPECS,
        given,
        instance,
        bad_values,
    })
}

/// The values of the secret parameters, and each word of them, since one may be a list.
pub(crate) fn secrets<P: Parameters>(given: &RawParameters) -> Vec<String> {
    let mut secrets = Vec::new();
    for spec in P::SPECS.iter().filter(|spec| spec.kind == Kind::Secret) {
        for name in [Some(spec.name), spec.former_name].into_iter().flatten() {
            if let Some(value) = given.get(name).filter(|value| !value.is_empty()) {
                secrets.push(value.clone());
                secrets.extend(value.split_whitespace().map(String::from));
            }
        }
    }
    secrets
}

/// The values of the `unique` parameters that are absolute paths, whether or not the others can be
/// read.
pub(crate) fn identifying_paths<P: Parameters>(
    given: &RawParameters,
    instance: &str,
) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for spec in P::SPECS {
        if spec.unique_group.is_none() || spec.kind == Kind::Secret {
            continue;
        }
        let value = spec
            .find_value(given)
            .cloned()
            .or_else(|| spec.default_for(instance));
        if let Some(path) = value.map(PathBuf::from)
            && path.is_absolute()
        {
            paths.push(path);
        }
    }
    paths
}
