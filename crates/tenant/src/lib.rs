//! The tenant controller, which runs a Tenant's servers.
