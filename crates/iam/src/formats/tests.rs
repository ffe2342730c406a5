use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

const FORMATS: [Format; 5] = [Format::Aws, Format::ObjectBucketClaim, Format::Loki, Format::Thanos, Format::Velero];
const URL: &str = "https://minio.storage.svc";

struct Given {
    url: &'static str,
    region: String,
    buckets: Vec<String>,
    credentials: Credentials,
    ca: Option<&'static str>,
}

impl Given {
    fn tls() -> Self {
        Self {
            url: URL,
            region: "eu-1".into(),
            buckets: vec!["first".into(), "second".into()],
            credentials: Credentials::new("alice", "hunter2"),
            ca: Some("PEM"),
        }
    }

    fn plain() -> Self {
        Self { url: "http://minio:9000", ca: None, ..Self::tls() }
    }

    fn render(&self, format: Format, template: &StringMap) -> Result<Rendered, String> {
        let Self { url, region, buckets, credentials, ca } = self;
        render(format, template, &Values { url, region, buckets, credentials, ca: *ca })
    }

    /// The Secret and the ConfigMap.
    fn objects(&self, format: Format) -> (Value, Value) {
        let rendered = self.render(format, &StringMap::new()).unwrap();
        (json!(rendered.secret), json!(rendered.config_map))
    }

    fn objstore(&self) -> Value {
        serde_saphyr::from_str(self.objects(Format::Thanos).0["objstore.yml"].as_str().unwrap()).unwrap()
    }

    fn substitute(&self, text: &str) -> String {
        self.render(Format::Aws, &template("file", text)).unwrap().secret["file"].clone()
    }
}

fn template(key: &str, text: &str) -> StringMap {
    [(key.into(), text.into())].into()
}

/// The message for a template, which checking and rendering must agree on.
fn refusal(format: Format, key: &str, text: &str) -> String {
    let message = check_template(format, &template(key, text)).unwrap_err();
    for given in [Given::tls(), Given::plain()] {
        assert_eq!(given.render(format, &template(key, text)).err().as_ref(), Some(&message));
    }
    message
}

#[test]
fn aws_has_what_an_sdk_reads_from_its_environment() {
    let secret = json!({
        "AWS_ACCESS_KEY_ID": "alice", "AWS_SECRET_ACCESS_KEY": "hunter2", "AWS_ENDPOINT_URL": URL,
        "AWS_REGION": "eu-1", "AWS_DEFAULT_REGION": "eu-1",
        "BUCKET_NAME": "first", "BUCKET_NAMES": "first,second", "ca.crt": "PEM",
    });
    assert_eq!(Given::tls().objects(Format::Aws), (secret, Value::Null));
}

#[test]
fn an_object_bucket_claim_has_its_keys_in_the_secret_and_its_address_in_the_config_map() {
    let secret = json!({"AWS_ACCESS_KEY_ID": "alice", "AWS_SECRET_ACCESS_KEY": "hunter2", "ca.crt": "PEM"});
    let config_map = json!({
        "BUCKET_HOST": "minio.storage.svc", "BUCKET_PORT": "443", "BUCKET_NAME": "first",
        "BUCKET_REGION": "eu-1", "BUCKET_SUBREGION": "",
    });
    assert_eq!(Given::tls().objects(Format::ObjectBucketClaim), (secret, config_map));
}

#[test]
fn loki_gets_one_bucket_and_a_config_map_only_for_a_ca() {
    let secret = json!({
        "access_key_id": "alice", "access_key_secret": "hunter2", "bucketnames": "first", "endpoint": URL,
        "region": "eu-1", "forcepathstyle": "true", "endpoint_host": "minio.storage.svc", "insecure": "false",
        "ca.crt": "PEM",
    });
    assert_eq!(Given::tls().objects(Format::Loki), (secret, json!({"service-ca.crt": "PEM"})));
    let (secret, config_map) = Given::plain().objects(Format::Loki);
    assert_eq!(json!([secret["endpoint_host"], secret["insecure"], config_map]), json!(["minio:9000", "true", null]));
}

#[test]
fn thanos_gets_an_endpoint_with_no_scheme_and_a_ca_file_only_if_there_is_one() {
    let file = |endpoint: &str, insecure: bool, tls: Value| {
        json!({"type": "S3", "config": {
            "bucket": "first", "endpoint": endpoint, "region": "eu-1", "access_key": "alice", "secret_key": "hunter2",
            "insecure": insecure, "bucket_lookup_type": "path", "http_config": {"tls_config": tls},
        }})
    };
    assert_eq!(Given::tls().objstore(), file("minio.storage.svc", false, json!({"ca_file": "/etc/s3/ca.crt"})));
    assert_eq!(Given { ca: None, ..Given::tls() }.objstore(), file("minio.storage.svc", false, json!({})));
    assert_eq!(Given::plain().objstore(), file("minio:9000", true, json!({})));
}

#[test]
fn velero_gets_a_credentials_file_and_the_fields_of_its_location() {
    let secret = json!({
        "cloud": "[default]\naws_access_key_id=alice\naws_secret_access_key=hunter2\n",
        "bucket": "first", "region": "eu-1", "s3Url": URL, "s3ForcePathStyle": "true", "ca.crt": "PEM",
    });
    assert_eq!(Given::tls().objects(Format::Velero), (secret, Value::Null));
}

#[test]
fn a_key_that_a_credentials_file_would_misread_is_refused_and_not_repeated() {
    for key in ["hunter2\nregion=x", "hunter2 #x", "\"hunter2\""] {
        for credentials in [Credentials::new("alice", key), Credentials::new(key, "secret")] {
            let message = Given { credentials, ..Given::tls() }.render(Format::Velero, &StringMap::new()).err();
            assert!(message.is_some_and(|it| !it.contains("hunter2")));
        }
    }
}

#[test]
fn every_format_has_the_ca_exactly_when_there_is_one() {
    for format in FORMATS {
        assert_eq!(Given::tls().objects(format).0["ca.crt"], "PEM");
        assert_eq!(Given::plain().objects(format).0.get("ca.crt"), None);
    }
}

#[test]
fn nothing_is_rendered_without_a_bucket() {
    assert!(Given { buckets: vec![], ..Given::tls() }.render(Format::Aws, &StringMap::new()).is_err());
}

#[test]
fn a_template_gets_every_placeholder() {
    let text = "${endpoint} ${host}:${port} ${region}/${bucket}\n${accessKey}${secretKey}";
    assert_eq!(Given::tls().substitute(text), format!("{URL} minio.storage.svc:443 eu-1/first\nalicehunter2"));
}

#[test]
fn two_dollars_are_one_and_any_other_is_text() {
    for (text, expected) in
        [("$${bucket}", "${bucket}"), ("$$${bucket}", "$first"), ("$$$$", "$$"), ("$HOME {é} $", "$HOME {é} $")]
    {
        assert_eq!(Given::tls().substitute(text), expected);
    }
}

#[test]
fn a_value_is_never_read_as_a_template() {
    let given = Given { region: "${secretKey}$$".into(), ..Given::tls() };
    assert_eq!(given.substitute("${region}"), "${secretKey}$$");
}

#[test]
fn a_template_adds_to_the_secret_and_changes_nothing_else() {
    for format in FORMATS {
        assert_eq!(check_template(format, &template(".s3cfg", "${bucket}")), Ok(()));
        let mut rendered = Given::tls().render(format, &template(".s3cfg", "${bucket}")).unwrap();
        assert_eq!(rendered.secret.remove(".s3cfg").as_deref(), Some("first"));
        assert_eq!((json!(rendered.secret), json!(rendered.config_map)), Given::tls().objects(format));
    }
}

#[test]
fn a_template_cannot_replace_a_key_of_its_format() {
    for format in FORMATS {
        for key in Given::tls().render(format, &StringMap::new()).unwrap().secret.keys() {
            assert!(refusal(format, key, "x").contains("that the format writes"), "{key}");
        }
    }
    assert_eq!(check_template(Format::Thanos, &template("AWS_REGION", "${region}")), Ok(()));
}

#[test]
fn a_template_key_must_be_one_that_a_secret_can_have() {
    for key in ["", ".", "..", "..data", "a/b", "a b", "é", "a\nb", &"k".repeat(254)] {
        assert!(refusal(Format::Aws, key, "x").contains("cannot be a key of a Secret"), "{key}");
    }
    assert_eq!(check_template(Format::Aws, &template(&"k".repeat(253), "")), Ok(()));
}

#[test]
fn a_wrong_placeholder_is_named_with_its_remedy() {
    assert_eq!(
        refusal(Format::Aws, "file", "${Bucket}"),
        "template key file has the unknown placeholder \"Bucket\"; use one of endpoint, host, port, region, bucket, \
         accessKey, secretKey, or write $${ for the text ${"
    );
    assert_eq!(
        refusal(Format::Aws, "file", "${bucket"),
        "template key file has a ${ with no } after it; close the placeholder, or write $${ for the text ${"
    );
    for text in ["${}", "${${bucket}}", "${region:-x}", "${bucket\npassword: hunter2}"] {
        let message = refusal(Format::Aws, "file", text);
        assert!(message.contains("unknown placeholder") && !message.contains("hunter2"), "{message}");
    }
}

proptest! {
    #[test]
    fn any_value_stays_text_in_the_file_for_thanos(text in "[ -~\n\té]{0,30}|true|null|1e3|007") {
        let credentials = Credentials::new(&text, &text);
        let given = Given { region: text.clone(), buckets: vec![text.clone()], credentials, ..Given::tls() };
        let mut expected = Given::tls().objstore();
        for field in ["bucket", "region", "access_key", "secret_key"] {
            expected["config"][field] = json!(text);
        }
        prop_assert_eq!(given.objstore(), expected);
    }

    #[test]
    fn any_text_can_be_written_by_doubling_its_dollars(text in "([${}é\n]|bucket){0,12}") {
        prop_assert_eq!(Given::tls().substitute(&text.replace('$', "$$")), text);
    }

    #[test]
    fn a_template_that_passes_the_check_renders(text in "([${}é]|bucket|\\$\\{host\\}){0,8}") {
        let template = template("file", &text);
        prop_assert_eq!(check_template(Format::Aws, &template), Given::tls().render(Format::Aws, &template).map(drop));
    }
}
