//! Removes the backups that have expired, and whatever no other backup needs.

use std::{
    collections::{BTreeSet, HashSet},
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use jiff::Timestamp;

use crate::{
    catalog::Catalog,
    failure::Failure,
    index::Entry,
    layout,
    run::{NewBackup, Summary},
    store::Vault,
};

#[derive(Debug, Default, PartialEq)]
struct Verdict {
    kept: BTreeSet<String>,
    /// The one that is kept only because no other has objects.
    spared: Option<String>,
}

/// `backups` are oldest first.
fn judge(backups: &[&Summary], current: &str, count: Option<u32>, age: Option<Duration>, now: Timestamp) -> Verdict {
    let is_kept = |rank: usize, backup: &Summary| {
        let is_young = |age| now.duration_since(backup.completed_at).try_into().unwrap_or(Duration::ZERO) <= age;
        rank == 0
            || backup.id == current
            || (count, age) == (None, None)
            || count.is_some_and(|count| rank < count as usize)
            || age.is_some_and(is_young)
    };
    let ranked = backups.iter().rev().enumerate();
    let mut kept: BTreeSet<_> = ranked.filter(|(rank, it)| is_kept(*rank, it)).map(|(_, it)| it.id.clone()).collect();
    let last_filled = backups.iter().rfind(|backup| backup.objects > 0).map(|backup| backup.id.clone());
    let spared = last_filled.filter(|id| kept.insert(id.clone()));
    Verdict { kept, spared }
}

/// Gives the IDs of the backups that remain. Whatever goes wrong is only a warning, since the backup is complete.
pub async fn apply(vault: &Vault, mut catalog: Catalog, backup: &NewBackup, warnings: &mut Vec<String>) -> Vec<String> {
    let summaries: Vec<_> = catalog.complete.iter().map(|record| &record.summary).collect();
    let Verdict { kept, spared } = judge(&summaries, &backup.id, backup.keep_count, backup.keep_age, Timestamp::now());
    warnings.extend(spared.map(|id| format!("Backup {id} is kept past its retention, as the last that has objects.")));
    if let Err(failure) = prune(vault, &mut catalog, &kept, &backup.id).await {
        warnings.push(format!("Retention stopped, and is tried again after the next backup. {failure}"));
    }
    catalog.complete.into_iter().map(|record| record.summary.id).collect()
}

async fn prune(vault: &Vault, catalog: &mut Catalog, kept: &BTreeSet<String>, current: &str) -> Result<(), Failure> {
    let ids = catalog.complete.iter().map(|record| &record.summary.id);
    let expired: Vec<_> = ids.filter(|id| !kept.contains(*id)).cloned().collect();
    // A later run with no summary may be at work.
    let earlier = catalog.others.iter().filter(|id| id.as_str() < current);
    let swept: BTreeSet<_> = earlier.chain(&expired).cloned().collect();
    if swept.is_empty() {
        return Ok(());
    }
    if let Some(id) = catalog.unreadable.first() {
        return Err(Failure::damaged(id, "its summary cannot be read, and has to be deleted"));
    }

    // Hashes take little memory, and a collision only keeps an object for one more run.
    let (hasher, mut needed) = (RandomState::new(), HashSet::new());
    for record in catalog.complete.iter().filter(|record| kept.contains(&record.summary.id)) {
        for bucket in record.buckets.keys() {
            let note = |entry: Entry| {
                needed.extend(swept.contains(&entry.run).then(|| hasher.hash_one(entry.path(bucket))));
            };
            record.read_index(vault, bucket, note).await?;
        }
    }

    for id in expired {
        vault.remove(vec![layout::summary(&id)]).await?;
        catalog.complete.retain(|record| record.summary.id != id);
    }
    for directory in swept.iter().map(|id| layout::run(id)).collect::<Vec<_>>() {
        let mut unneeded = Vec::new();
        let is_unneeded = |path: &String| !needed.contains(&hasher.hash_one(path));
        vault
            .list(&directory, |it| unneeded.extend(Some(format!("{directory}{}", it.key)).filter(is_unneeded)))
            .await?;
        vault.remove(unneeded).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: u64 = 24 * 60 * 60;

    /// One backup a day, with so many objects. Gives the days that are kept, and the one that is spared.
    fn kept(objects: &[u64], count: Option<u32>, days: Option<u64>) -> (String, Option<String>) {
        let time = |day: usize| Timestamp::from_second(day as i64 * DAY as i64).unwrap();
        let backup =
            |(day, &objects)| Summary { id: format!("{day}"), completed_at: time(day), objects, ..Summary::default() };
        let backups: Vec<_> = objects.iter().enumerate().map(backup).collect();
        let (age, last) = (days.map(|days| Duration::from_secs(days * DAY)), &backups.last().unwrap().id);
        let verdict = judge(&backups.iter().collect::<Vec<_>>(), last, count, age, time(objects.len()));
        (verdict.kept.into_iter().collect(), verdict.spared)
    }

    #[test]
    fn a_backup_stays_while_either_rule_keeps_it() {
        assert_eq!(kept(&[1; 5], None, None).0, "01234");
        assert_eq!(kept(&[1; 5], Some(2), None).0, "34");
        assert_eq!(kept(&[1; 5], None, Some(3)).0, "234");
        assert_eq!(kept(&[1; 5], Some(4), Some(2)).0, "1234");
        assert_eq!(kept(&[1; 5], Some(1), Some(2)).0, "34");
    }

    #[test]
    fn the_latest_always_stays() {
        assert_eq!(kept(&[1; 3], Some(0), Some(0)), ("2".into(), None));
    }

    #[test]
    fn empty_backups_never_push_out_the_last_with_objects() {
        assert_eq!(kept(&[1, 1, 0, 0, 0], Some(2), None), ("134".into(), Some("1".into())));
        assert_eq!(kept(&[1, 0, 1], Some(1), None), ("2".into(), None));
        assert_eq!(kept(&[0, 0], Some(1), None), ("1".into(), None));
    }
}
