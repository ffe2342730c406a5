//! The objects that wait for a job. Namespaces take turns, so that one team's flood delays no other team.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    sync::Arc,
};

use tokio::sync::Notify;

use super::object::Key;

const AT_ONCE: usize = 16;
/// Further places, each for a namespace that has no other job, so that teams whose jobs are slow cannot take them all.
const RESERVED: usize = 16;

/// Which of an object's items its job reads from MinIO.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    /// Those whose declaration changed. A job for an object that is settled then makes no call.
    Changes,
    All,
}

#[derive(Default)]
pub struct Queue {
    /// Every object that needs a job, including one that changed while its job runs.
    due: HashMap<Key, Check>,
    waiting: BTreeMap<String, VecDeque<Key>>,
    turns: VecDeque<String>,
    running: HashSet<Key>,
    pub pushed: Arc<Notify>,
}

impl Queue {
    pub fn push(&mut self, key: &Key, check: Check) {
        if let Some(due) = self.due.get_mut(key) {
            *due = check.max(*due);
            return;
        }
        self.due.insert(key.clone(), check);
        if !self.running.contains(key) {
            self.line_up(key);
        }
    }

    pub fn is_due(&self, key: &Key) -> bool {
        self.due.contains_key(key)
    }

    pub fn running(&self) -> usize {
        self.running.len()
    }

    /// The next object, unless too many jobs run. Call [`Self::finish`] after its job.
    pub fn pop(&mut self) -> Option<(Key, Check)> {
        let is_idle = |namespace: &String| self.running.iter().all(|it| it.namespace != *namespace);
        let turn = match self.running.len() {
            ..AT_ONCE => 0,
            running if running < AT_ONCE + RESERVED => self.turns.iter().position(is_idle)?,
            _ => return None,
        };
        let namespace = self.turns.remove(turn)?;
        let line = self.waiting.get_mut(&namespace)?;
        let key = line.pop_front()?;
        if line.is_empty() {
            self.waiting.remove(&namespace);
        } else {
            self.turns.push_back(namespace);
        }
        self.running.insert(key.clone());
        self.due.remove(&key).map(|check| (key, check))
    }

    pub fn finish(&mut self, key: &Key) {
        if self.running.remove(key) && self.is_due(key) {
            self.line_up(key);
        }
    }

    fn line_up(&mut self, key: &Key) {
        let line = self.waiting.entry(key.namespace.clone()).or_default();
        self.turns.extend(line.is_empty().then(|| key.namespace.clone()));
        line.push_back(key.clone());
        self.pushed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_leaves_room_for_another_team() {
        let mut queue = Queue::default();
        (0..1000).for_each(|n| queue.push(&Key::claim("flood", &n.to_string()), Check::Changes));
        assert_eq!(std::iter::from_fn(|| queue.pop()).count(), AT_ONCE);
        queue.push(&Key::claim("quiet", "one"), Check::Changes);
        assert_eq!(queue.pop().unwrap().0.namespace, "quiet");
    }

    #[test]
    fn an_object_has_one_job_at_a_time_and_no_change_is_lost() {
        let (mut queue, key) = (Queue::default(), Key::claim("a", "b"));
        queue.push(&key, Check::Changes);
        assert!(queue.pop().is_some());
        queue.push(&key, Check::All);
        queue.push(&key, Check::Changes);
        assert_eq!(queue.pop(), None);
        queue.finish(&key);
        assert_eq!([queue.pop(), queue.pop()], [Some((key, Check::All)), None]);
    }
}
