//! Listings, and objects that fit in memory. Only [`Listing::with_details`] needs MinIO; the rest is plain S3.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::Method;
use jiff::Timestamp;
use md5::{Digest, Md5};
use percent_encoding::{percent_decode_str, utf8_percent_encode};

use crate::{
    Client, Error,
    bucket::Tags,
    request::{RESERVED, Request},
    xml::Element,
};

const NO_SUCH_KEY: &str = "NoSuchKey";

/// Values by header, in lower case.
pub type Headers = BTreeMap<String, String>;

/// The current version of an object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object {
    pub key: String,
    pub size: u64,
    /// Without quotes.
    pub etag: String,
    pub modified: Timestamp,
    /// These two are empty unless the listing has details.
    pub headers: Headers,
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Page {
    pub objects: Vec<Object>,
    /// Each is a whole prefix, with its final slash.
    pub directories: Vec<String>,
}

/// What to list, and how far the listing has come.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    bucket: String,
    prefix: String,
    has_details: bool,
    is_shallow: bool,
    token: Option<String>,
    is_done: bool,
}

impl Listing {
    pub fn new(bucket: &str, prefix: &str) -> Self {
        Self { bucket: bucket.into(), prefix: prefix.into(), ..Self::default() }
    }

    /// With each object's headers and tags.
    pub fn with_details(self) -> Self {
        Self { has_details: true, ..self }
    }

    /// Names directories, and not what is in them.
    pub fn shallow(self) -> Self {
        Self { is_shallow: true, ..self }
    }

    /// Gives `None` after the last page. After an error, the next call asks for the same page.
    pub async fn next(&mut self, client: &Client) -> Result<Option<Page>, Error> {
        if self.is_done {
            return Ok(None);
        }
        let options = [
            ("list-type", Some("2")),
            ("encoding-type", Some("url")),
            ("prefix", Some(self.prefix.as_str())),
            ("metadata", self.has_details.then_some("true")),
            ("delimiter", self.is_shallow.then_some("/")),
            ("continuation-token", self.token.as_deref()),
        ];
        let mut request = client.bucket(Method::GET, &self.bucket);
        for (name, value) in options {
            if let Some(value) = value {
                request = request.query(name, value);
            }
        }
        let page = read_page(Element::parse(&request.send().await?.body)?);
        let (page, token) = page.ok_or_else(|| Error::Malformed("it is not a listing of objects".into()))?;
        (self.is_done, self.token) = (token.is_none(), token);
        Ok(Some(page))
    }
}

/// Also gives the token for the next page.
fn read_page(mut document: Element) -> Option<(Page, Option<String>)> {
    let is_encoded = document.take_text(&["EncodingType"]) == "url";
    let name = |text: String| if is_encoded { decode(&text) } else { Some(text) };
    let token = match document.take_value(&["IsTruncated"])? {
        true => Some(Some(document.take_text(&["NextContinuationToken"])).filter(|token| !token.is_empty())?),
        false => None,
    };
    let objects = document.take_all("Contents").into_iter().map(|mut object| {
        let headers = object.take(&["UserMetadata"]).unwrap_or_default().into_fields();
        Some(Object {
            key: name(object.take(&["Key"])?.text)?,
            size: object.take_value(&["Size"])?,
            etag: object.take_text(&["ETag"]).trim_matches('"').into(),
            modified: object.take_value(&["LastModified"])?,
            headers: headers.map(|(name, value)| (name.to_ascii_lowercase(), value)).collect(),
            tags: read_tags(&object.take_text(&["UserTags"]))?,
        })
    });
    let objects = objects.collect::<Option<_>>()?;
    let directories = document.take_all("CommonPrefixes").into_iter().map(|mut it| name(it.take_text(&["Prefix"])));
    Some((Page { objects, directories: directories.collect::<Option<_>>()? }, token))
}

fn decode(text: &str) -> Option<String> {
    Some(percent_decode_str(&text.replace('+', " ")).decode_utf8().ok()?.into_owned())
}

fn read_tags(query: &str) -> Option<Tags> {
    let pairs = query.split('&').filter(|pair| !pair.is_empty()).map(|it| it.split_once('=').unwrap_or((it, "")));
    pairs.map(|(key, value)| decode(key).zip(decode(value))).collect()
}

/// The value of the header `x-amz-tagging`.
pub fn tagging_header(tags: &Tags) -> String {
    let encode = |text| utf8_percent_encode(text, RESERVED);
    tags.iter().map(|(key, value)| format!("{}={}", encode(key), encode(value))).collect::<Vec<_>>().join("&")
}

/// The ETag that a server gives to this content, unless it encrypts it with a KMS.
pub fn plain_etag(content: &[u8]) -> String {
    hex::encode(Md5::digest(content))
}

fn path(bucket: &str, key: &str) -> Result<String, Error> {
    let segments = || [bucket].into_iter().chain(key.split('/'));
    // A URL's parser resolves these, so that the request would name another object.
    if key.is_empty() || segments().any(|segment| matches!(segment, "." | "..")) {
        return Err(Error::Request(format!("the key {key:?} is empty, or has a segment of dots")));
    }
    Ok(segments().map(|segment| format!("/{}", utf8_percent_encode(segment, RESERVED))).collect())
}

fn with_headers<'a>(request: Request<'a>, headers: &Headers) -> Request<'a> {
    headers.iter().fold(request, |request, (name, value)| request.header(name, value))
}

fn with_checked_body(request: Request<'_>, body: Vec<u8>) -> Request<'_> {
    request.header("content-md5", BASE64_STANDARD.encode(Md5::digest(&body))).body(body)
}

impl Client {
    fn object(&self, method: Method, bucket: &str, key: &str) -> Result<Request<'_>, Error> {
        Ok(self.request(method, &path(bucket, key)?))
    }

    /// An object of more than `limit` bytes is an error.
    pub async fn get_object(&self, bucket: &str, key: &str, limit: usize) -> Result<Option<Vec<u8>>, Error> {
        let answer = self.object(Method::GET, bucket, key)?.limit(limit).send_unless(NO_SUCH_KEY).await?;
        Ok(answer.map(|answer| answer.body))
    }

    /// Gives the ETag.
    pub async fn put_object(&self, bucket: &str, key: &str, headers: &Headers, body: Vec<u8>) -> Result<String, Error> {
        let request = with_headers(self.object(Method::PUT, bucket, key)?, headers);
        let answer = with_checked_body(request, body).send().await?;
        let etag = answer.headers.get("etag").and_then(|etag| etag.to_str().ok());
        Ok(etag.unwrap_or_default().trim_matches('"').into())
    }

    /// Succeeds if the object is already gone.
    pub async fn remove_object(&self, bucket: &str, key: &str) -> Result<(), Error> {
        self.object(Method::DELETE, bucket, key)?.send_unless(NO_SUCH_KEY).await.map(drop)
    }

    pub async fn set_object_tags(&self, bucket: &str, key: &str, tags: &Tags) -> Result<(), Error> {
        let tags = tags.iter().map(|(key, value)| Element::new("Tag").field("Key", key).field("Value", value));
        let document = Element::new("Tagging").with([Element::new("TagSet").with(tags)]).to_string();
        with_checked_body(self.object(Method::PUT, bucket, key)?.query("tagging", ""), document.into()).execute().await
    }

    /// Replaces the content type and other metadata, by a copy onto itself that fails unless the ETag is still
    /// `etag`. The tags stay. A versioned bucket gains a version.
    pub async fn set_object_headers(&self, bucket: &str, key: &str, etag: &str, new: &Headers) -> Result<(), Error> {
        with_headers(self.object(Method::PUT, bucket, key)?, new)
            .header("x-amz-copy-source", path(bucket, key)?)
            .header("x-amz-copy-source-if-match", format!("\"{etag}\""))
            .header("x-amz-metadata-directive", "REPLACE")
            .execute()
            .await
    }

    /// Whether a bucket has a version that is not current. It reads the first thousand versions, and gives `None` if
    /// they do not tell.
    pub async fn has_older_versions(&self, bucket: &str) -> Result<Option<bool>, Error> {
        let request = self.bucket(Method::GET, bucket).query("versions", "").query("encoding-type", "url");
        let mut page = Element::parse(&request.send().await?.body)?;
        let is_found = page.take_all("Version").iter_mut().any(|it| it.take_value(&["IsLatest"]) == Some(false));
        Ok((is_found || page.take_value(&["IsTruncated"]) == Some(false)).then_some(is_found))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(document: &str) -> Option<(Page, Option<String>)> {
        read_page(Element::parse(document.as_bytes()).unwrap())
    }

    #[test]
    fn keys_are_decoded_only_if_the_server_says_that_it_encoded_them() {
        for (encoding, key) in [("url", "a +\n"), ("", "a+%2B%0A")] {
            let (page, token) = read(&format!(
                "<L><EncodingType>{encoding}</EncodingType><IsTruncated>false</IsTruncated><Contents>\
                 <Key>a+%2B%0A</Key><Size>1</Size><LastModified>2026-01-01T00:00:00.000Z</LastModified></Contents></L>"
            ))
            .unwrap();
            assert_eq!((page.objects[0].key.as_str(), token), (key, None));
        }
    }

    #[test]
    fn what_is_not_a_whole_listing_is_never_taken_for_an_empty_one() {
        assert_eq!(read("<html><body>Welcome</body></html>"), None);
        assert_eq!(read("<L><IsTruncated>true</IsTruncated></L>"), None);
    }

    #[test]
    fn a_key_cannot_name_another_object() {
        assert_eq!(path("b", "a b/%2e%2e/?#/").unwrap(), "/b/a%20b/%252e%252e/%3F%23/");
        assert!(path("b", "a/../c").is_err() && path("b", "").is_err() && path("..", "c").is_err());
    }
}
