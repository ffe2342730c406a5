//! The host names that a certificate must cover.

use tenantry_api::{Issuer, Pool, non_empty};
use tenantry_pki::Subject;
use tenantry_runtime::csr;

use crate::{
    layout,
    plan::stage::Inputs,
    record::{Record, Settings},
    signing,
};

pub fn of_servers(inputs: &Inputs<'_>, settings: &Settings, pools: &[&Pool]) -> Vec<String> {
    let domain = layout::peer_domain(inputs.names, settings);
    pools.iter().flat_map(|pool| layout::pods(inputs.names, pool)).map(|pod| format!("{pod}.{domain}")).collect()
}

pub fn of_services(&Inputs { spec, names, .. }: &Inputs<'_>, settings: &Settings) -> Vec<String> {
    let forms =
        |it: String| [names.service_host(&it, &settings.cluster_domain), format!("{it}.{}.svc", names.namespace)];
    [spec.service_name().into(), names.console_service(), layout::headless_service(names, settings)]
        .into_iter()
        .flat_map(forms)
        .collect()
}

/// What the operator asks `issuer` for. With `in_force`, the names cover both those settings and the wanted ones, so
/// that one certificate serves across a restart. An order's digest leaves `in_force` out, or else that restart would
/// call for another certificate, and another approval.
pub fn subject(inputs: &Inputs<'_>, record: &Record, issuer: Issuer, in_force: Option<&Settings>) -> Subject {
    let (spec, namespace) = (inputs.spec, inputs.names.namespace);
    let config = spec.cert_config.clone().unwrap_or_default();
    let wanted = inputs.wanted_domains();
    let mut names = Vec::new();
    for settings in std::iter::once(&wanted).chain(in_force) {
        names.push(format!("*.{}", layout::peer_domain(inputs.names, settings)));
        // A public CA refuses a whole request for one name inside the cluster.
        if issuer != Issuer::CertManager || wanted.peer_domain.is_none() {
            names.extend(of_services(inputs, settings));
        }
    }
    // Clients of MinIO's operator may use any Service of the namespace, as its certificates cover them all.
    let any_service = format!("*.{}", inputs.names.service_domain(&wanted.cluster_domain));
    // `<service>.<namespace>` is a public name if a top-level domain is called like the namespace.
    let short = [spec.service_name().to_owned(), format!("{}.{namespace}", spec.service_name())];
    let may_ask = |name: &String| match issuer {
        Issuer::Internal => true,
        Issuer::Kubernetes => signing::is_approvable(name, namespace, inputs.options),
        Issuer::CertManager => wanted.peer_domain.is_none(),
    };
    names.extend(short.into_iter().filter(may_ask));
    let has_aliases = spec.bucket_dns() || (record.inherited().is_some() && may_ask(&any_service));
    names.extend(has_aliases.then_some(any_service));
    names.extend(config.names().map(|name| name.to_ascii_lowercase()));
    names.sort();
    names.dedup();
    match issuer {
        Issuer::Kubernetes => csr::subject(names),
        _ => Subject {
            common_name: non_empty(&config.common_name).unwrap_or(inputs.names.tenant).into(),
            organisation: config.organization_name.first().cloned(),
            names,
        },
    }
}
