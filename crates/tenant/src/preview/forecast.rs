//! What the plugin shows of an edit.

use serde::Serialize;

use crate::problem::Finding;

/// What applying a Tenant leads to. It holds names and paths, and no value of any Secret.
#[derive(Debug, Default, Serialize)]
pub struct Forecast {
    pub changes: Vec<Change>,
    /// In the order in which they happen.
    pub restarts: Vec<Restart>,
    /// What keeps the Tenant from being Ready in the end.
    pub problems: Vec<Finding>,
    pub warnings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    /// create, update, replace, delete, grow, drain or another verb.
    pub action: String,
    pub kind: String,
    pub name: String,
    /// The parts that change.
    pub details: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Restart {
    pub class: Class,
    pub pods: Vec<String>,
    /// Why, where the controller says.
    pub cause: Option<String>,
    /// Whether it waits for approval.
    pub needs_approval: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Class {
    /// One pod at a time.
    Rolling,
    /// All pods at once.
    Together,
    /// The pods stop, and do not come back.
    Stop,
}
