//! What the stages ask for. A stage can only add to it, so none depends on what another has added.

use std::collections::BTreeSet;

use jiff::Timestamp;
use tenantry_api::PendingRestart;

use super::action::{Event, Step};
use crate::{kinds::Kind, problem::Problem, render::manifest::Manifest};

#[derive(Default)]
pub struct Output(Requests);

#[derive(Default)]
pub struct Requests {
    pub prerequisites: Vec<Request>,
    pub steps: Vec<Request>,
    pub replacements: Vec<Step>,
    /// The objects that stay, though they may not be rendered in this pass.
    pub retained: BTreeSet<(Kind, String)>,
    pub problems: Vec<Problem>,
    pub event: Option<Event>,
    pub pending_restart: Option<PendingRestart>,
    pub revisits: BTreeSet<Timestamp>,
}

pub enum Request {
    /// A child that is written if the live one differs, and the Event for that write.
    Child(Manifest, Option<Event>),
    Step(Step),
}

impl Output {
    /// Asks for a child. Any child that no stage wants or retains is deleted.
    pub fn want(&mut self, child: impl Into<Manifest>) {
        self.0.steps.push(Request::Child(child.into(), None));
    }

    pub fn want_with_event(&mut self, child: impl Into<Manifest>, reason: &'static str, message: String) {
        self.0.steps.push(Request::Child(child.into(), Some((reason, message))));
    }

    /// Asks for a child that the record is about to name.
    pub fn want_before_record(&mut self, child: impl Into<Manifest>) {
        self.0.prerequisites.push(Request::Child(child.into(), None));
    }

    /// Keeps a child as it is.
    pub fn retain(&mut self, kind: Kind, name: &str) {
        self.0.retained.insert((kind, name.into()));
    }

    pub fn step(&mut self, step: impl Into<Step>) {
        self.0.steps.push(Request::Step(step.into()));
    }

    pub fn step_before_record(&mut self, step: impl Into<Step>) {
        self.0.prerequisites.push(Request::Step(step.into()));
    }

    /// Asks for a step that deletes pods. It is taken last, and only if no StatefulSet has changed meanwhile.
    pub fn replace(&mut self, step: impl Into<Step>) {
        self.0.replacements.push(step.into());
    }

    pub fn report(&mut self, problem: Problem) {
        self.0.problems.push(problem);
    }

    pub fn or_report<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.report(problem)).ok()
    }

    /// Asks for an Event once the record is stored.
    pub fn event(&mut self, reason: &'static str, message: impl Into<String>) {
        self.0.event = Some((reason, message.into()));
    }

    pub fn await_approval(&mut self, restart: PendingRestart) {
        self.0.pending_restart = Some(restart);
    }

    /// Asks for a pass at a time that no watch will announce.
    pub fn revisit_at(&mut self, time: Timestamp) {
        self.0.revisits.insert(time);
    }

    pub fn into_requests(self) -> Requests {
        self.0
    }
}
