//! KES's certificate, and the servers' identity towards it.

use std::{collections::BTreeSet, time::Duration};

use k8s_openapi::ByteString;
use serde_json::json;
use tenantry_api::{Issuer, StringMap, names};
use tenantry_pki::{Certificate, Pair, Subject, bundle, client_certificate};

use crate::{
    kinds::Kind,
    plan::{
        Action, Planner, Target,
        issuance::{KEY, Order, failed},
        material::{Material, Supplied, held, read_pair, read_serving},
    },
    pods,
    problem::{Problem, Reason},
    render::{
        kes,
        pod::{KES_AUTHORITY, certificate_key},
    },
    signing,
};

const IDENTITY_LIFETIME: Duration = Duration::from_hours(365 * 24);
const CERTIFICATE: &str = "public.crt";
const IDENTITY_ROLE: &str = "kes-identity";

#[derive(Debug, Default)]
pub struct KesMaterial {
    /// What KES mounts.
    pub copy: StringMap,
    /// Fingerprints of the authorities that vouch for the certificate in it.
    pub anchors: String,
    /// What the servers must trust.
    pub trusted: Vec<Certificate>,
}

impl Planner<'_> {
    /// The certificate that KES should serve, if there is a good one.
    pub(in crate::plan) fn kes_certificate(&mut self, problems: &mut Vec<Problem>) -> Option<Supplied> {
        let tenant = self.tenant;
        let host = self.names.service_host(&self.names.kes_service(), &self.wanted_domains().cluster_domain);
        if let Some(own) = tenant.spec.kes.as_ref()?.external_cert_secret.as_ref().filter(|it| !it.name.is_empty()) {
            let source = self.seen.sources.need_secret(&own.name, "spec.kes.externalCertSecret");
            let read = source.and_then(|it| read_serving(&own.name, it, self.seen.now)).and_then(|it| {
                let lacks =
                    || format!("Secret {}: the certificate lacks KES's name {host}; reissue it with that", own.name);
                if it.pair.leaf.covers(&host) { Ok(it) } else { Err(Reason::CertificateInvalid.because(lacks())) }
            });
            return read.map_err(|problem| problems.push(problem)).ok();
        }
        let issuer = tenant.spec.cert_config.as_ref().and_then(|config| config.issuer).unwrap_or_default();
        let names = vec![format!("*.{host}"), host.clone()];
        let subject = match issuer {
            Issuer::Kubernetes => signing::subject(names),
            _ => Subject { common_name: self.names.kes(), organisation: None, names },
        };
        let order =
            Order { secret: self.names.kes_tls_secret(), lasting: subject.clone(), subject, needed: vec![host] };
        self.fulfil(issuer, order, problems)
    }

    /// `copy` is the servers' copy of their certificates, which stands in for whatever is missing.
    pub(in crate::plan) fn gather_for_kes(
        &mut self,
        wanted: Option<Supplied>,
        copy: &StringMap,
        material: &mut Material,
    ) {
        let spec = &self.tenant.spec;
        let (is_declared, is_users) =
            (spec.kes.is_some(), spec.external_client_cert_secret.as_ref().is_some_and(|it| !it.name.is_empty()));
        if !is_declared && !self.depends_on_kes() {
            return;
        }
        if !is_users {
            let name = self.names.kes_identity_secret();
            let in_force = held(copy, &name, "", ("client.crt", "client.key"));
            let own =
                is_declared.then(|| self.identity(in_force.as_ref()).map_err(|it| material.problems.push(it)).ok());
            material.clients.extend(own.flatten().or(in_force).map(|supplied| (String::new(), supplied)));
        }
        material.kes = self.stage_kes(wanted, material);
        let trusted = material.kes.as_ref().map(|kes| bundle(&kes.trusted));
        let trusted = trusted.or_else(|| copy.get(&certificate_key(KES_AUTHORITY)).cloned());
        material.files.extend(trusted.map(|pem| (KES_AUTHORITY.into(), pem)));
    }

    /// KES knows the servers by their key, so only the certificate around it is ever made anew.
    fn identity(&mut self, in_force: Option<&Supplied>) -> Result<Supplied, Problem> {
        let (name, now) = (self.names.kes_identity_secret(), self.seen.now);
        let certify = |key: &str| client_certificate(key, self.names.tenant, now, IDENTITY_LIFETIME).map_err(failed);
        let supplied = |pair| Supplied { secret: name.clone(), pair, authorities: Vec::new() };
        let Some(source) = self.seen.sources.secret(&name) else {
            let key = in_force.map_or_else(tenantry_pki::new_key, |it| Ok(it.pair.key_pem().into())).map_err(failed)?;
            let pair = certify(&key)?;
            let data = [(CERTIFICATE.into(), pair.chain_pem()), (KEY.into(), pair.key_pem().into())].into();
            let message = format!("Stored the servers' identity at KES in Secret {name}");
            let keep = Action::Keep { name: name.clone(), role: IDENTITY_ROLE, data };
            self.plan.groundwork.push(keep.announced("IdentityCreated", message));
            return Ok(supplied(pair));
        };
        let inherited = self.seen.children.get(Kind::Secret, &name).filter(|secret| secret.inherited);
        let kept = self.seen.kept.iter().find(|secret| secret.name.as_ref() == Some(&name));
        let file = |key: &str| source.data.get(key).map(Vec::as_slice).unwrap_or_default();
        let (Some(metadata), Ok(mut pair)) =
            (inherited.map(|it| &it.metadata).or(kept), Pair::parse(file(CERTIFICATE), file(KEY)))
        else {
            return read_pair(&name, source, now);
        };
        let target = Target::exact(Kind::Secret, metadata);
        if inherited.is_some() {
            // With this label it loses its owner, and lives as long as the data that it unlocks.
            let mut labels = self.names.labels();
            labels.extend([
                (names::KEPT_WITH_VOLUMES.into(), self.names.tenant.into()),
                (names::ROLE.into(), IDENTITY_ROLE.into()),
            ]);
            self.plan.groundwork.push(Action::Amend { target, change: json!({"metadata": {"labels": labels}}) }.into());
        } else if now >= pair.leaf.renew_at() {
            pair = certify(pair.key_pem())?;
            let change = json!({"data": {CERTIFICATE: ByteString(pair.chain_pem().into())}});
            let message =
                format!("Secret {name} holds a new certificate for the same key, valid until {}", pair.leaf.not_after);
            self.plan.groundwork.push(Action::Amend { target, change }.announced("CertificateIssued", message));
        }
        self.revisit_at(pair.leaf.renew_at());
        Ok(supplied(pair))
    }

    /// As for the servers' own certificate: KES gets one from a new CA once every server trusts that CA, and the old CA
    /// stays trusted until no KES pod can serve what it signed.
    fn stage_kes(&self, wanted: Option<Supplied>, material: &Material) -> Option<KesMaterial> {
        let now = self.seen.now;
        let mut copy = self.seen.children.secret(&self.names.kes_certificates_copy()).unwrap_or_default();
        let parsed =
            |copy: &StringMap, key: &str| copy.get(key).and_then(|pem| Certificate::parse_all(pem.as_bytes()).ok());
        let before = parsed(&copy, names::CA_KEY).unwrap_or_default();
        let incoming = wanted.as_ref().map(|it| material.anchors(it, now)).unwrap_or_default();
        let trusts_them = |pod| {
            let trust = self.seen.children.secret(pods::annotation(pod, pods::TRUST)).unwrap_or_default();
            incoming.iter().all(|it| trust.get(names::CA_KEY).is_some_and(|pem| pem.contains(&it.pem())))
        };
        let is_usable =
            parsed(&copy, kes::CERTIFICATE).is_some_and(|chain| chain.first().is_some_and(|it| it.is_current(now)));
        if let Some(Supplied { pair, .. }) = wanted.filter(|_| !is_usable || self.seen.server_pods().all(trusts_them)) {
            copy.extend([(kes::CERTIFICATE.into(), pair.chain_pem()), (kes::KEY.into(), pair.key_pem().into())]);
            copy.insert("issuers.crt".into(), bundle(&incoming));
        }
        let mut trusted = parsed(&copy, "issuers.crt")?;
        let fingerprints: BTreeSet<_> = trusted.iter().map(Certificate::fingerprint).collect();
        let anchors = Vec::from_iter(fingerprints).join(",");
        if self.seen.kes_pods.iter().any(|pod| pods::annotation(pod, pods::ANCHORS) != anchors) {
            trusted.extend(before);
        }
        copy.insert(names::CA_KEY.into(), bundle(&trusted));
        trusted.extend(incoming);
        Some(KesMaterial { copy, anchors, trusted })
    }
}
