//! The controllers, and the part of the status that each one owns.

use tenantry_api::{
    Tenant, TenantStatus,
    backup::{BACKED_UP, RESTORED},
    conditions,
};

/// Which controller is at work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// Runs the servers.
    Tenant,
    /// Keeps policies, users and buckets true.
    Iam,
    /// Runs backups and restores.
    Backup,
}

impl Owner {
    /// The controller's name in logs, metrics and its record's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tenant => "tenant",
            Self::Iam => "iam",
            Self::Backup => "backup",
        }
    }

    /// The controller's name in `managedFields`.
    pub fn field_manager(self) -> &'static str {
        match self {
            Self::Tenant => "tenantry-tenant",
            Self::Iam => "tenantry-iam",
            Self::Backup => "tenantry-backup",
        }
    }

    /// The conditions, with their values, by which this controller says that it cannot run.
    pub(crate) fn stalled_conditions(self) -> &'static [(&'static str, bool)] {
        match self {
            Self::Tenant => &[(conditions::READY, false), (conditions::STALLED, true)],
            Self::Iam => &[(conditions::IAM_SYNCED, false)],
            Self::Backup => &[(BACKED_UP, false)],
        }
    }

    /// The fields of a Tenant's status that this controller writes.
    pub(crate) fn part(self, tenant: &Tenant) -> TenantStatus {
        let mut rest = tenant.status.clone().unwrap_or_default();
        let iam = TenantStatus {
            conditions: rest.conditions.extract_if(.., |it| it.type_ == conditions::IAM_SYNCED).collect(),
            iam: rest.iam.take(),
            provisioned_users: rest.provisioned_users.take(),
            provisioned_buckets: rest.provisioned_buckets.take(),
            ..TenantStatus::default()
        };
        let backup = TenantStatus {
            conditions: rest.conditions.extract_if(.., |it| it.type_ == BACKED_UP || it.type_ == RESTORED).collect(),
            backup: rest.backup.take(),
            ..TenantStatus::default()
        };
        let of_servers = [conditions::OF_SERVERS.as_slice(), &conditions::OF_FEATURES].concat();
        rest.conditions.retain(|it| of_servers.contains(&it.type_.as_str()));
        match self {
            Self::Tenant => rest,
            Self::Iam => iam,
            Self::Backup => backup,
        }
    }
}
