//! Secrets and ConfigMaps that are applied along with the Tenant.

use std::{collections::BTreeMap, sync::Arc};

use tenantry_runtime::Source;

use crate::observed::Observed;

/// Each is listed by its name.
#[derive(Clone, Debug, Default)]
pub struct Supplied {
    pub secrets: BTreeMap<String, Source>,
    pub config_maps: BTreeMap<String, Source>,
}

impl Supplied {
    pub(super) fn add_to(&self, seen: &mut Observed) {
        let shared = |(name, source): (&String, &Source)| (name.clone(), Arc::new(source.clone()));
        seen.sources.secrets.extend(self.secrets.iter().map(shared));
        seen.sources.config_maps.extend(self.config_maps.iter().map(shared));
    }
}
