//! What a BucketAccess gets of what it asks for. No I/O.

use tenantry_api::{
    iam::{Access, BucketGrant},
    self_service::{ClaimGrant, Share},
};

use super::object::Key;
use crate::{Problem, Reason, policy::check_prefix};

/// A claim that is bound, and that the Tenant lets the asking namespace use.
pub struct Offer<'a> {
    pub bucket: &'a str,
    pub shared_with: &'a [Share],
}

#[derive(Default)]
pub struct Grants {
    pub granted: Vec<BucketGrant>,
    /// Why the first grant that is missing or narrowed is so.
    pub problem: Option<Problem>,
}

impl Grants {
    /// Adds as much of `wanted` as its claim offers to `asker`.
    pub fn add(&mut self, asker: &Key, wanted: &ClaimGrant, offer: Option<Offer<'_>>) {
        let claim = asker.granted(wanted);
        if let Err(fault) = check_prefix(wanted.prefix.as_deref().unwrap_or_default()) {
            self.problem.get_or_insert(Reason::InvalidPolicy.because(fault));
            return;
        }
        let shared = |offer: &Offer<'_>| shared(offer.shared_with, &asker.namespace, wanted.access);
        let access =
            if claim.namespace == asker.namespace { Some(wanted.access) } else { offer.as_ref().and_then(shared) };
        let grant = offer.zip(access).map(|(offer, access)| BucketGrant {
            name: offer.bucket.into(),
            prefix: wanted.prefix.clone(),
            access,
        });
        if grant.as_ref().is_none_or(|grant| grant.access != wanted.access) {
            self.problem.get_or_insert_with(|| unavailable(asker, &claim));
        }
        self.granted.extend(grant);
    }

    pub fn buckets(&self) -> Vec<String> {
        let mut names = Vec::<String>::new();
        for BucketGrant { name, .. } in &self.granted {
            names.extend((!names.contains(name)).then(|| name.clone()));
        }
        names
    }
}

/// As much of `wanted` as is shared with a namespace.
pub fn shared(shares: &[Share], namespace: &str, wanted: Access) -> Option<Access> {
    let own = shares.iter().filter(|share| share.namespace == namespace);
    own.filter_map(|share| within(wanted, share.access)).max_by_key(|it| *it == wanted)
}

/// What both allow.
fn within(wanted: Access, most: Access) -> Option<Access> {
    match (wanted, most) {
        (access, Access::ReadWrite) | (Access::ReadWrite, access) => Some(access),
        (Access::Write, Access::Append) | (Access::Append, Access::Write) => Some(Access::Append),
        _ => (wanted == most).then_some(wanted),
    }
}

/// Of a claim in another namespace, it does not say whether that exists.
pub fn unavailable(asker: &Key, Key { namespace, name, .. }: &Key) -> Problem {
    match *namespace == asker.namespace {
        true => Reason::ClaimNotBound.because(format!(
            "BucketClaim {name} is missing, or is not bound on the same Tenant as the others; create it, or see its status"
        )),
        false => Reason::NotShared.because(format!(
            "no bound BucketClaim {namespace}/{name} shares that much with namespace {}; ask its owners to add it to \
             sharedWith",
            asker.namespace
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn given(wanted: &str, shared_with: &str) -> (Vec<Access>, Option<Reason>) {
        let (mut grants, shares) = (Grants::default(), serde_saphyr::from_str::<Vec<Share>>(shared_with).unwrap());
        let offer = Offer { bucket: "b", shared_with: &shares };
        grants.add(&Key::claim("me", "x"), &serde_saphyr::from_str(wanted).unwrap(), Some(offer));
        (grants.granted.iter().map(|it| it.access).collect(), grants.problem.map(|it| it.reason))
    }

    #[test]
    fn another_namespace_gets_no_more_than_is_shared_with_it() {
        let asks = |access, most| {
            given(
                &format!("{{claim: c, namespace: them, access: {access}}}"),
                &format!("[{{namespace: me, access: {most}}}]"),
            )
        };
        assert_eq!(asks("Read", "ReadWrite"), (vec![Access::Read], None));
        assert_eq!(asks("Append", "Write"), (vec![Access::Append], None));
        assert_eq!(asks("ReadWrite", "Read"), (vec![Access::Read], Some(Reason::NotShared)));
        assert_eq!(asks("Write", "Append"), (vec![Access::Append], Some(Reason::NotShared)));
        assert_eq!(asks("Write", "Read"), (vec![], Some(Reason::NotShared)));
        let others = given("{claim: c, namespace: them, access: Read}", "[{namespace: else, access: ReadWrite}]");
        assert_eq!(others, (vec![], Some(Reason::NotShared)));
    }

    #[test]
    fn a_prefix_that_is_a_pattern_grants_nothing() {
        assert_eq!(given("{claim: c, access: Write}", "[]"), (vec![Access::Write], None));
        assert_eq!(given("{claim: c, access: Read, prefix: 'a*'}", "[]"), (vec![], Some(Reason::InvalidPolicy)));
    }
}
