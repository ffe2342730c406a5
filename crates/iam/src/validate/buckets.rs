use std::net::Ipv4Addr;

use tenantry_api::{iam, names::is_dns_label};
use tenantry_minio::bucket::{Lifecycle, Versioning};

use crate::{
    Problem, Reason,
    bucket_settings::{self, Setting},
    item::require,
    server::Server,
};

#[derive(Clone, Default, Hash)]
pub struct Bucket {
    pub object_lock: Option<bool>,
    /// Only those declared, in the order in which they are applied.
    pub settings: Vec<Setting>,
}

impl Bucket {
    pub fn is_versioned(&self) -> bool {
        self.object_lock == Some(true) || self.settings.contains(&Setting::Versioning(Versioning::Enabled))
    }

    pub fn lifecycle(&self) -> Option<&Lifecycle> {
        self.settings.iter().find_map(|it| if let Setting::Lifecycle(rules) = it { Some(rules) } else { None })
    }
}

pub fn check_name(name: &str) -> Result<(), Problem> {
    require(
        (3..=63).contains(&name.len()) && name.split('.').all(is_dns_label),
        Reason::InvalidName,
        format!(
            "{name:?} is not a valid bucket name; use 3 to 63 of a-z, 0-9, '-' and '.', with a letter or digit at each \
             end and beside each dot"
        ),
    )?;
    require(
        name != "minio" && name.parse::<Ipv4Addr>().is_err(),
        Reason::InvalidName,
        format!("bucket name {name} is reserved, as are minio and all IP addresses; choose another"),
    )
}

pub fn bucket(entry: &iam::Bucket, server: &Server, is_appended: bool, is_closed: bool) -> Result<Bucket, Problem> {
    check_name(&entry.name)?;
    let settings = bucket_settings::validate(entry, server, is_appended, is_closed)?;
    Ok(Bucket { object_lock: entry.object_lock, settings })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_follow_s3() {
        for name in ["abc", "a.b-c", "1.2.3", &"a".repeat(63)] {
            assert_eq!(check_name(name), Ok(()));
        }
        for name in ["", "ab", "Logs", "a_b", "a..b", "a.-b", "-ab", "ab.", "a/b", "a*b", "minio", "10.0.0.1"] {
            assert_eq!(check_name(name).unwrap_err().reason, Reason::InvalidName, "{name}");
        }
    }
}
