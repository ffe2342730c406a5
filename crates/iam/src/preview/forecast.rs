use jiff::Timestamp;
use tenantry_api::TenantSpec;
use tenantry_minio::Credentials;
use tenantry_runtime::{Connection, Context, Error, random_text};

use super::{
    Supplied,
    offline::{self, secret_data},
};
use crate::{
    Declarations, Depth, Inputs, Interrupted, Record, Report, Sources, claims,
    declarations::Entries,
    pass::dry_run::dry_run,
    tenant::{generate, note_takeover, rotation},
    validate::{remote_references, secret_references},
};

/// What applying a Tenant leads to.
pub struct Forecast {
    pub report: Report,
    /// The Secrets that would be generated.
    pub generated: Vec<String>,
}

/// What the controller would do with the context's Tenant. With no `connection`, the servers are taken to be new.
pub async fn forecast(
    cx: &Context,
    connection: Option<&Connection>,
    secrets: &Supplied,
    config_maps: &Supplied,
) -> Result<Forecast, Interrupted> {
    let spec = &cx.tenant.spec;
    let Some(connection) = connection else {
        let (sources, generated) = read(cx, spec, &Record::default(), secrets, config_maps).await?;
        return Ok(Forecast { report: offline::first_pass(spec, &sources), generated });
    };
    let record = load_record(cx, connection).await?;
    let (sources, generated) = read(cx, spec, &record, secrets, config_maps).await?;
    Ok(Forecast { report: dry_run_spec(cx, connection, spec, &sources, record).await?, generated })
}

pub async fn load_record(cx: &Context, connection: &Connection) -> Result<Record, Error> {
    let mut record: Record = cx.load_record().await?.get().cloned().unwrap_or_default();
    record.bind(&connection.info.deployment_id);
    note_takeover(cx, &mut record).await?;
    Ok(record)
}

pub async fn dry_run_spec(
    cx: &Context,
    connection @ Connection { client, info, .. }: &Connection,
    spec: &TenantSpec,
    sources: &Sources,
    mut record: Record,
) -> Result<Report, Interrupted> {
    let mut declarations = Declarations::of(spec);
    declarations.taken = claims::taken(cx, info, spec).await?;
    declarations.own_account = crate::external::own_account(cx, connection).await?;
    declarations.overlaps = rotation::overlaps(declarations.entries, sources);
    let declarations = &declarations;
    let next = record.generation().unwrap_or_default() + 1;
    record.declare(cx.tenant.metadata.uid.as_deref().unwrap_or_default(), next, declarations, Timestamp::now());
    dry_run(Inputs { declarations, sources, client, info, depth: Depth::Sweep }, record).await
}

/// Reads the sources, with a stand-in for each Secret that would be generated. Also returns those Secrets' names.
pub async fn read(
    cx: &Context,
    spec: &TenantSpec,
    record: &Record,
    secrets: &Supplied,
    config_maps: &Supplied,
) -> Result<(Sources, Vec<String>), Error> {
    let (mut sources, mut generated) = (Sources::default(), Vec::new());
    let references =
        Vec::from_iter(secret_references(Entries::of(spec)).into_iter().chain(remote_references(Entries::of(spec))));
    let stored = crate::concurrent::each(&references, |reference| cx.secret(reference.name)).await?;
    for (reference, stored) in references.iter().zip(stored) {
        let name = reference.name;
        if let Some(secret) = secrets.get(name).or(stored.as_deref()) {
            match generate::check_owner(cx, name, secret) {
                Err(problem) if reference.generate => sources.refuse_secret(name, problem),
                _ => sources.add_secret(name, secret.clone()),
            }
        } else if reference.generate {
            let access_key = generate::access_key(reference, record);
            sources.add_secret(name, secret_data(&Credentials::new(access_key, random_text(40)?)).into());
            generated.push(name.into());
        }
    }
    for name in spec.policies.iter().filter_map(|it| Some(&it.document_from.as_ref()?.config_map_key_ref.name)) {
        if let Some(map) = config_maps.get(name).or(cx.config_map(name).await?.as_deref()) {
            sources.add_config_map(name, map.clone());
        }
    }
    Ok((sources, generated))
}
