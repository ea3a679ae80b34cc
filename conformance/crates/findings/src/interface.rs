//! What an agent declares, kept so that a later version can be compared with it.

use std::collections::BTreeMap;

use ocfkit_ocf::metadata::ParameterType;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The parameters and actions in an agent's metadata.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AgentInterface {
    pub parameters: BTreeMap<String, DeclaredParameter>,
    pub actions: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DeclaredParameter {
    #[serde(rename = "type")]
    #[schemars(with = "String")]
    pub value_type: ParameterType,
    pub required: bool,
    pub default: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
}
