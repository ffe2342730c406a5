//! Who may read or write a bucket, by what the server holds. In doubt, someone is listed.

mod grantees;
mod rights;
#[cfg(test)]
mod tests;

pub use grantees::{Answer, Grantee, GranteeKind, Question};
use jiff::Timestamp;
pub use rights::{Operation, Right, Use};
use tenantry_minio::{Client, Error, Info};

pub async fn who_can(client: &Client, info: &Info, question: &Question<'_>) -> Result<Answer, Error> {
    let bucket_policy = client.bucket_policy(question.bucket).await?;
    client.await_iam().await?;
    let (identities, has_ldap) = (&client.identities().await?, info.services.has_ldap());
    let server =
        grantees::Server { identities, bucket_policy: bucket_policy.as_ref(), has_ldap, now: Timestamp::now() };
    Ok(server.answer(question))
}
