//! What the watches have reported of a Tenant's objects since its last pass.

use kube::api::ObjectMeta;

/// After this many it is cheaper to read everything again, and memory stays bounded.
const MOST: usize = 64;

/// An object that was written or deleted.
#[derive(Clone, Debug)]
pub struct Changed {
    /// Its kind's name.
    pub kind: String,
    /// Its metadata, without the managed fields.
    pub metadata: ObjectMeta,
    /// Whether it is gone.
    pub is_deleted: bool,
}

/// `None` means that anything may have changed.
#[derive(Default)]
pub(crate) struct Changes(Option<Vec<Changed>>);

impl Changes {
    pub(crate) fn note(&mut self, changed: impl FnOnce() -> Changed) {
        self.0.take_if(|all| all.len() >= MOST);
        if let Some(all) = &mut self.0 {
            all.push(changed());
        }
    }

    pub(crate) fn note_unknown(&mut self) {
        self.0 = None;
    }

    pub(crate) fn take(&mut self) -> Option<Vec<Changed>> {
        self.0.replace(Vec::new())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_many_changes_are_unknown_and_so_are_those_before_the_first_pass() {
        let mut changes = Changes::default();
        let mut after = |count| {
            (0..count).for_each(|_| {
                changes.note(|| Changed { kind: "Pod".into(), metadata: ObjectMeta::default(), is_deleted: false })
            });
            changes.take().map(|all| all.len())
        };
        assert_eq!([1, MOST, MOST + 1, 0].map(&mut after), [None, Some(MOST), None, Some(0)]);
    }
}
