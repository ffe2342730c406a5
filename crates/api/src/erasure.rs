//! How MinIO divides a pool's drives into erasure sets, and what that lets it lose.

/// A pool's erasure sets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Geometry {
    servers: u32,
    set_size: u32,
}

impl Geometry {
    /// The geometry that MinIO picks, or `None` where it would refuse to start.
    /// `forced` is `MINIO_ERASURE_SET_DRIVE_COUNT`.
    pub fn of(servers: i32, volumes_per_server: i32, forced: Option<u32>) -> Option<Self> {
        let servers = u32::try_from(servers).ok()?;
        let drives = servers.checked_mul(u32::try_from(volumes_per_server).ok()?).filter(|&drives| drives > 0)?;
        if drives == 1 {
            return Some(Self { servers, set_size: 1 });
        }
        let fits = |size: u32| match forced {
            Some(forced) => size == forced,
            None => servers.is_multiple_of(size) || size.is_multiple_of(servers),
        };
        let set_size = (2..=16).rev().find(|&size| drives.is_multiple_of(size) && fits(size))?;
        Some(Self { servers, set_size })
    }

    /// The number of drives in each set.
    pub fn set_size(self) -> u32 {
        self.set_size
    }

    /// The parity of a tenant whose first pool this is, unless `MINIO_STORAGE_CLASS_STANDARD` says otherwise.
    pub fn default_parity(self) -> u32 {
        (self.set_size / 2).min(4)
    }

    /// The most parity that the sets can hold.
    pub fn max_parity(self) -> u32 {
        self.set_size / 2
    }

    /// How many servers can be down while the pool still takes writes.
    pub fn servers_to_spare(self, parity: u32) -> u32 {
        let data = self.set_size.saturating_sub(parity);
        let write_quorum = if data == parity { data + 1 } else { data };
        self.set_size.saturating_sub(write_quorum) / self.set_size.div_ceil(self.servers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_are_as_large_as_spread_evenly() {
        let size = |servers, volumes| Geometry::of(servers, volumes, None).map(Geometry::set_size);
        for (servers, volumes, expected) in
            [(1, 1, 1), (1, 2, 2), (2, 1, 2), (3, 1, 3), (4, 4, 16), (18, 1, 9), (1, 34, 2), (6, 4, 12), (5, 4, 10)]
        {
            assert_eq!(size(servers, volumes), Some(expected), "{servers}x{volumes}");
        }
        for (servers, volumes) in [(17, 1), (1, 17), (17, 2), (0, 4), (-1, -4), (i32::MAX, i32::MAX)] {
            assert_eq!(size(servers, volumes), None, "{servers}x{volumes}");
        }
    }

    #[test]
    fn a_forced_set_size_must_divide_the_drives() {
        assert_eq!(Geometry::of(4, 4, Some(8)).map(Geometry::set_size), Some(8));
        assert_eq!(Geometry::of(4, 4, Some(5)), None);
    }

    #[test]
    fn spare_servers_follow_write_quorum() {
        let spare = |servers, volumes| {
            let geometry = Geometry::of(servers, volumes, None).unwrap();
            geometry.servers_to_spare(geometry.default_parity())
        };
        assert_eq!([spare(1, 1), spare(1, 4), spare(2, 1), spare(2, 4)], [0; 4]);
        assert_eq!([spare(3, 1), spare(4, 1), spare(4, 2), spare(4, 4)], [1; 4]);
        assert_eq!([spare(8, 1), spare(8, 2), spare(16, 1)], [3, 2, 4]);
    }
}
