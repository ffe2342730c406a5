//! Which image the new servers run.

use std::sync::LazyLock;

use regex::Regex;
use tenantry_tenant::preview::Finding;

use super::{draft::Draft, setup::Setup};
use crate::commands::adopt::remarks::Refusal;

static RELEASE: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(r"\d{4}-\d\d-\d\dT\d\d[-:]\d\d[-:]\d\dZ"));

/// The time of release in a tag or in a version, in the form of a tag.
pub fn release(text: &str) -> Option<String> {
    Some(RELEASE.as_ref().ok()?.find(text)?.as_str().replace(':', "-"))
}

/// `told` is the image's tag, or what it printed. An older server may not read what a newer one wrote.
pub fn check_no_downgrade(image: &str, told: &str, running: Option<&str>) -> Result<(), Finding> {
    match release(told).zip(running) {
        Some((new, running)) if new.as_str() < running => Err(Refusal::ImageUnfit.because(format!(
            "image {image} is of {new}, and the servers run {running}; give --image that release or a later one"
        ))),
        _ => Ok(()),
    }
}

pub fn carry(setup: &Setup, chosen: Option<&str>, running: Option<&str>, draft: &mut Draft<'_>) {
    let old = setup.container.image.as_deref().unwrap_or_default();
    match chosen {
        None if setup.needs_another_image() => {
            let tag = running.map(|it| format!(", such as quay.io/minio/minio:RELEASE.{it}")).unwrap_or_default();
            let message = format!("image {old} does not take MinIO's arguments; give --image one that does{tag}");
            draft.remarks.refuse(Refusal::ImageUnfit, message);
        }
        Some(image) if image != old => {
            draft.remarks.or_refuse(check_no_downgrade(image, image, running));
            if release(image).zip(running).is_some_and(|(new, running)| new.as_str() > running) {
                draft.remarks.note("--image upgrades MinIO, so going back to the old workload would downgrade it");
            }
        }
        _ if release(old).is_none() && !old.contains('@') => {
            draft.remarks.note(format!("image {old} names no release, so a pod that moves may get another; pin one"));
        }
        _ => {}
    }
    draft.set("image", chosen.unwrap_or(old));
    draft.set("imagePullPolicy", setup.container.image_pull_policy.as_ref().filter(|it| *it != "IfNotPresent"));
}
