//! The names of the variables that MinIO reads. It ignores any other, and says nothing.

use tenantry_api::StringMap;

/// What follows `MINIO_`, for the variables that belong to no subsystem.
const GENERAL: &str = "access_key access_key_file address args browser cert_passwd ci_cd config config_env_file \
    conn_user_timeout console_address console_debug_loglevel crossdomain_xml dns_cache_ttl dns_webhook_endpoint domain \
    endpoints erasure_set_drive_count fs_osync idle_timeout interface listeners max_idle_conns_per_host memlimit \
    operator_version opts public_ips read_header_timeout recv_buf_size region region_name root_password \
    root_password_file root_user root_user_file rootdisk_threshold_size rootdrive_threshold_size secret_key \
    secret_key_file send_buf_size server_debug server_url shutdown_timeout sts_duration sync_boot update \
    update_minisign_pubkey volumes";
const WEBHOOK: &str = "auth_token client_cert client_key endpoint";
const LOG: &str = "batch_size http_timeout max_retry proxy queue_dir queue_size retry_interval";
const KAFKA: &str = "brokers client_tls_cert client_tls_key sasl sasl_mechanism sasl_password sasl_username tls \
    tls_client_auth tls_skip_verify topic version";
const QUEUE: &str = "queue_dir queue_limit";

/// The subsystems with one set of variables, and their keys.
const SINGLE: &[(&str, &[&str])] = &[
    (
        "api",
        &["cluster_deadline cors_allow_origin delete_cleanup_interval disable_odirect gzip_objects list_quorum \
        object_max_versions odirect remote_transport_deadline replication_max_lrg_workers replication_max_workers \
        replication_priority requests_deadline requests_max root_access secure_ciphers stale_uploads_cleanup_interval \
        stale_uploads_expiry sync_events transition_workers"],
    ),
    ("batch", &["expiration_workers_wait keyrotation_workers_wait replication_workers_wait"]),
    (
        "browser",
        &["content_security_policy hsts_include_sub_domains hsts_preload hsts_seconds login_animation redirect \
        redirect_url referrer_policy session_duration"],
    ),
    ("callhome", &["frequency"]),
    ("compress", &["allow_encryption extensions mime_types"]),
    ("compression", &["allow_encryption extensions mime_types"]),
    ("drive", &["max_timeout"]),
    ("etcd", &["client_cert client_cert_key coredns_path endpoints path_prefix"]),
    ("heal", &["bitrotscan drive_workers max_io max_sleep"]),
    (
        "identity_ldap",
        &["group_search_base_dn group_search_filter lookup_bind_dn lookup_bind_password server_addr \
        server_insecure server_starttls srv_record_name tls_skip_verify user_dn_attributes user_dn_search_base_dn \
        user_dn_search_filter"],
    ),
    ("identity_plugin", &["auth_token role_id role_policy url"]),
    ("identity_tls", &["skip_verify"]),
    ("ilm", &["expiration_workers transition_workers"]),
    (
        "kms",
        &["api_key auto_encryption enclave kes_api_key kes_ca_path kes_capath kes_cert_file kes_endpoint \
        kes_key_file kes_key_name kes_key_password secret_key secret_key_file server sse_key"],
    ),
    ("log", &["compress dir prefix query_auth_token query_url size"]),
    ("policy_opa", &["auth_token url"]),
    ("policy_plugin", &["auth_token enable_http2 url"]),
    ("prometheus", &["auth_token auth_type extra_labels job_id open_metrics url"]),
    ("scanner", &["alert_excess_folders alert_excess_versions cycle delay idle_speed max_wait speed"]),
    ("site", &["name region"]),
    ("storage_class", &["inline_block optimize rrs standard"]),
    ("subnet", &["api_key license proxy"]),
];

/// The subsystems whose variables may end in a target's name.
const NAMED: &[(&str, &[&str])] = &[
    ("audit_kafka", &[KAFKA, "queue_dir queue_size"]),
    ("audit_webhook", &[WEBHOOK, LOG]),
    (
        "identity_openid",
        &["claim_name claim_prefix claim_userinfo client_id client_secret config_url display_name \
        keycloak_admin_url keycloak_realm redirect_uri redirect_uri_dynamic role_policy scopes vendor"],
    ),
    ("lambda_webhook", &[WEBHOOK]),
    ("logger_webhook", &[WEBHOOK, LOG]),
    (
        "notify_amqp",
        &[
            QUEUE,
            "arguments auto_deleted delivery_mode durable exchange exchange_type immediate internal \
        mandatory no_wait publishing_confirms routing_key url",
        ],
    ),
    ("notify_elasticsearch", &[QUEUE, "format index password url username"]),
    (
        "notify_kafka",
        &[
            KAFKA,
            QUEUE,
            "batch_commit_timeout batch_size producer_compression_codec \
        producer_compression_level",
        ],
    ),
    ("notify_mqtt", &[QUEUE, "broker keep_alive_interval password qos reconnect_interval topic username"]),
    ("notify_mysql", &[QUEUE, "dsn_string format max_open_connections table"]),
    (
        "notify_nats",
        &[
            QUEUE,
            "address cert_authority client_cert client_key jetstream password ping_interval streaming \
        streaming_async streaming_cluster_id streaming_max_pub_acks_in_flight subject tls tls_skip_verify token \
        user_credentials username",
        ],
    ),
    ("notify_nsq", &[QUEUE, "nsqd_address tls tls_skip_verify topic"]),
    ("notify_postgres", &[QUEUE, "connection_string format max_open_connections table"]),
    ("notify_redis", &[QUEUE, "address format key password user"]),
    ("notify_webhook", &[WEBHOOK, QUEUE]),
];

pub fn keys(subsystem: &str) -> impl Iterator<Item = &'static str> + use<> {
    let lists = SINGLE.iter().chain(NAMED).find(|it| it.0 == subsystem).map(|it| it.1).unwrap_or_default();
    lists.iter().flat_map(|list| list.split(' ')).chain(["enable", "comment"])
}

fn names(subsystems: &[(&str, &[&str])]) -> Vec<String> {
    let of = |(subsystem, _): &(&str, _)| Vec::from_iter(keys(subsystem).map(|key| format!("MINIO_{subsystem}_{key}")));
    subsystems.iter().flat_map(of).map(|name| name.to_ascii_uppercase()).collect()
}

/// The first few `MINIO_*` variables that MinIO does not read, each with the nearest that it does.
pub fn unknown(variables: &StringMap) -> Vec<String> {
    const SHOWN: usize = 5;
    /// No real name is near one that is longer, and comparing takes time.
    const LONGEST: usize = 120;
    let general = GENERAL.split(' ').map(|name| format!("MINIO_{}", name.to_ascii_uppercase()));
    let (single, named) = (Vec::from_iter(general.chain(names(SINGLE))), names(NAMED));
    let is_known = |name: &&String| {
        let is_of = |it: &String| name.strip_prefix(it).is_some_and(|end| end.is_empty() || end.starts_with('_'));
        single.contains(name) || named.iter().any(is_of)
    };
    let describe = |name: &String| {
        let name = tenantry_runtime::text::clip(name, LONGEST);
        let ends = ["", name.rfind('_').and_then(|at| name.get(at..)).unwrap_or_default()];
        let with_target = named.iter().flat_map(|it| ends.map(|end| format!("{it}{end}")));
        let nearest = single.iter().cloned().chain(with_target).min_by_key(|it| strsim::osa_distance(it, &name));
        format!("{name} (the nearest is {})", nearest.unwrap_or_default())
    };
    let ours = variables.keys().filter(|name| name.starts_with("MINIO_"));
    ours.filter(|name| !is_known(name)).take(SHOWN).map(describe).collect()
}

#[cfg(test)]
mod tests {
    use crate::render::manifest::map;

    #[test]
    fn a_misspelt_name_gets_the_real_one_with_its_targets_name() {
        let right = [("MINIO_BROWSER", ""), ("MINIO_NOTIFY_REDIS_KEY_my_cache", ""), ("TZ", "")];
        assert_eq!(super::unknown(&map(right)), [""; 0]);
        let wrong = map([("MINIO_AUDIT_WEBHOOK_ENDPIONT_log", ""), ("MINIO_BROSWER", ""), ("MINIO_SITE_NAME_x", "")]);
        let expected = [
            "MINIO_AUDIT_WEBHOOK_ENDPIONT_log (the nearest is MINIO_AUDIT_WEBHOOK_ENDPOINT_log)",
            "MINIO_BROSWER (the nearest is MINIO_BROWSER)",
            "MINIO_SITE_NAME_x (the nearest is MINIO_SITE_NAME)",
        ];
        assert_eq!(super::unknown(&wrong), expected);
    }
}
