//! The images that tests run. They default to the local cluster's.

fn named(variable: &str, default: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| default.into())
}

pub fn minio() -> String {
    named("TENANTRY_E2E_IMAGE", "localhost/minio:RELEASE.2025-01-20T14-49-07Z")
}

/// An earlier release, to upgrade from.
pub fn old_minio() -> String {
    named("TENANTRY_E2E_OLD_IMAGE", "localhost/minio:RELEASE.2024-12-18T13-15-44Z")
}

/// busybox and `mc`.
pub fn client() -> String {
    named("TENANTRY_E2E_CLIENT_IMAGE", "localhost/client:1")
}

pub fn rclone() -> String {
    named("TENANTRY_E2E_RCLONE_IMAGE", "localhost/rclone:1")
}

pub fn ldap() -> String {
    named("TENANTRY_E2E_LDAP_IMAGE", "localhost/openldap:1")
}

/// busybox, curl, Redis, NATS and the OpenID provider Glewlwyd, for the scripts in `fixtures/services`.
pub fn services() -> String {
    named("TENANTRY_E2E_SERVICES_IMAGE", "localhost/services:1")
}
