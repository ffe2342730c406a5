//! Which providers and targets a server reaches.

use std::collections::BTreeMap;

use tenantry_api::settings::Purpose;
use tenantry_minio::{Info, Provider};

use crate::environment::targets::{TargetId, UNNAMED};

pub type Providers = BTreeMap<TargetId, Provider>;

/// Each provider and target that a server has loaded. One that is offline has MinIO's reason, which may be empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TargetStates(pub BTreeMap<TargetId, Result<(), String>>);

/// What a server that only tries new settings says.
#[derive(Clone, Debug)]
pub enum Trial {
    /// The kubelet reaches it, and the operator does not.
    Unreachable,
    Starting {
        errors: Vec<String>,
    },
    Serving {
        targets: TargetStates,
        errors: Vec<String>,
    },
}

impl TargetStates {
    pub fn get(&self, id: &TargetId) -> Option<&Result<(), String>> {
        self.0.get(&Self::as_reported(id))
    }

    pub fn is_online(&self, id: &TargetId) -> bool {
        self.get(id).is_some_and(Result::is_ok)
    }

    /// MinIO reports its Kafka audit targets with no names, so they count as one.
    pub fn as_reported(id: &TargetId) -> TargetId {
        let is_nameless = id.purpose == Purpose::Audit && id.kind == "kafka";
        TargetId::new(id.purpose, &id.kind, if is_nameless { UNNAMED } else { &id.name })
    }
}

pub fn target_states(info: &Info, providers: &Providers) -> TargetStates {
    let services = &info.services;
    let state = |online: bool| if online { Ok(()) } else { Err(String::new()) };
    let mut states = BTreeMap::new();
    for (purpose, targets) in
        [(Purpose::Audit, services.audit_targets()), (Purpose::Notification, services.notification_targets())]
    {
        // Of several with one name, one that is offline comes first, and counts.
        for it in targets {
            states.entry(TargetId::new(purpose, it.kind, it.name.unwrap_or(UNNAMED))).or_insert(state(it.online));
        }
    }
    if services.has_ldap() {
        states.insert(TargetId::new(Purpose::Identity, "ldap", UNNAMED), state(services.is_ldap_online()));
    }
    states.extend(providers.iter().filter_map(|(id, provider)| match provider {
        Provider::Online => Some((id.clone(), Ok(()))),
        Provider::Offline(why) => Some((id.clone(), Err(why.clone()))),
        Provider::NotLoaded | Provider::Starting => None,
    }));
    TargetStates(states)
}
