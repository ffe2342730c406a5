use std::convert::Infallible;

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use tenantry_minio::Error;

use crate::Kind;

/// This many calls hide each one's latency, and are few enough that a server keeps serving its users.
const AT_ONCE: usize = 16;

/// Runs `work` on every item, several at a time. The results are in the items' order. An error ends all the work.
pub async fn each<'a, T, R, E, F>(items: &'a [T], work: impl Fn(&'a T) -> F) -> Result<Vec<R>, E>
where
    F: Future<Output = Result<R, E>>,
{
    run(AT_ONCE, items, work).await
}

/// [`each`], for work that cannot fail.
pub async fn all<'a, T, F: Future>(items: &'a [T], work: impl Fn(&'a T) -> F) -> Vec<F::Output> {
    let Ok(results) = each(items, |item| work(item).map(Ok::<_, Infallible>)).await;
    results
}

/// [`each`], for work that writes items of one kind.
pub async fn each_write<'a, T, R, E, F>(kind: Kind, items: &'a [T], work: impl Fn(&'a T) -> F) -> Result<Vec<R>, E>
where
    F: Future<Output = Result<R, E>>,
{
    // MinIO loads, changes and saves all tiers as one file, with no lock around the three.
    run(if kind == Kind::Tier { 1 } else { AT_ONCE }, items, work).await
}

async fn run<'a, T, R, E, F>(at_once: usize, items: &'a [T], work: impl Fn(&'a T) -> F) -> Result<Vec<R>, E>
where
    F: Future<Output = Result<R, E>>,
{
    let mut waiting = items.iter().enumerate();
    let mut running = FuturesUnordered::new();
    let mut results = Vec::with_capacity(items.len());
    loop {
        while running.len() < at_once
            && let Some((index, item)) = waiting.next()
        {
            let future = work(item);
            running.push(async move { future.await.map(|result| (index, result)) });
        }
        let Some(result) = running.next().await else { break };
        results.push(result?);
    }
    results.sort_unstable_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

/// Calls `read` for several items at a time. Each item has its own result, unless the server is unreachable.
pub async fn each_read<'a, T, R, F>(items: &'a [T], read: impl Fn(&'a T) -> F) -> Vec<Result<R, Error>>
where
    F: Future<Output = Result<R, Error>>,
{
    // If the server is down, the first failure stands for all. Each read would otherwise wait out its deadline.
    let outcome = each(items, |item| {
        let reading = read(item);
        async {
            match reading.await {
                Err(error @ Error::Unreachable(_)) => Err(error),
                other => Ok(other),
            }
        }
    });
    outcome.await.unwrap_or_else(|error| items.iter().map(|_| Err(error.clone())).collect())
}
