use serde_json::json;
use tenantry_api::limits;

use super::world::{BUDGET, World, pool};
use crate::{kinds::Kind, problem::Reason, status::conditions};

#[test]
fn a_tenant_beyond_the_limits_is_left_untouched() {
    let mut world = World::settled(json!({}));
    world.seen.sources.bytes = limits::SOURCE_BYTES + 1;
    assert_eq!(world.settle(), (vec![Reason::InvalidEnvironment], vec![]));
    world.spec()["pools"] = json!([pool("a", 4, 1), pool("b", 4096, 1024)]);
    assert_eq!(world.settle(), (vec![Reason::InvalidSpec], vec![]));
}

#[test]
fn a_kind_that_may_not_be_listed_is_named_if_it_is_needed_and_the_rest_goes_on() {
    let mut world = World::empty(World::settled(json!({})).tenant);
    world.seen.children.forbidden_kinds = [BUDGET, Kind::SERVICE_MONITOR, Kind::CERTIFICATE].into();
    let ready = |world: &World| {
        conditions(&serde_json::from_value(world.tenant.clone()).unwrap(), &world.seen, &world.plan()).remove(0)
    };
    let (reasons, log) = world.settle();
    assert!(reasons == [Reason::ObjectRefused] && log.iter().all(|write| !write.contains("Budget")), "{log:?}");
    assert!(ready(&world).holds && ready(&world).message.contains("may not list PodDisruptionBudgets in"));
    assert_eq!(world.plan().revisit_at.unwrap().duration_since(world.seen.now).as_secs(), 20);

    world.seen.events_forbidden = true;
    world.seen.pods.clear();
    assert!(!ready(&world).holds && ready(&world).message.contains("PodDisruptionBudgets or Events"));
}
