//! Lists that are read a page at a time, so that no answer of the API server is larger than one page.

use std::fmt::Debug;

use kube::{
    Api, Resource,
    api::{ListParams, ObjectList, ObjectMeta},
};
use serde::de::DeserializeOwned;

const PAGE: u32 = 100;

/// Every object that `params` selects. `keep` says what is worth holding of each.
pub async fn list<K, T>(api: &Api<K>, params: &ListParams, keep: impl FnMut(K) -> Option<T>) -> kube::Result<Vec<T>>
where
    K: Clone + DeserializeOwned + Debug,
{
    gather(params, |params| async move { api.list(&params).await }, keep).await
}

/// [`list`], of metadata alone.
pub async fn list_metadata<K, T>(
    api: &Api<K>,
    params: &ListParams,
    mut keep: impl FnMut(ObjectMeta) -> Option<T>,
) -> kube::Result<Vec<T>>
where
    K: Resource + Clone + DeserializeOwned + Debug,
{
    gather(params, |params| async move { api.list_metadata(&params).await }, |object| keep(object.metadata)).await
}

async fn gather<K: Clone, T, F: Future<Output = kube::Result<ObjectList<K>>>>(
    params: &ListParams,
    read: impl Fn(ListParams) -> F,
    mut keep: impl FnMut(K) -> Option<T>,
) -> kube::Result<Vec<T>> {
    let mut params = params.clone().limit(params.limit.unwrap_or(PAGE));
    let mut kept = Vec::new();
    loop {
        let page = read(params.clone()).await?;
        kept.extend(page.items.into_iter().filter_map(&mut keep));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(kept);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use serde_json::json;

    use super::*;

    #[test]
    fn every_page_is_read_and_none_without_a_limit() {
        let read = |params: ListParams| async move {
            assert_eq!(params.limit, Some(PAGE));
            let (items, next) = if params.continue_token.is_none() { ([1, 2], "more") } else { ([3, 4], "") };
            Ok(serde_json::from_value(json!({"metadata": {"continue": next}, "items": items})).unwrap())
        };
        let kept = gather(&ListParams::default(), read, |item: u8| (item != 2).then_some(item)).now_or_never();
        assert_eq!(kept.unwrap().unwrap(), [1, 3, 4]);
    }
}
