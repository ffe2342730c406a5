//! Measures how long a change interrupts writes. It runs alone, since other tests would take its processor time.

use tenantry_e2e::{Story, Value, images, json, manifests::spec};

/// Writes ten times a second, each on a new connection and with no retry, and notes when a write succeeded.
const WRITER: &str = r#"
until [ -e /tmp/stop ]; do
  printf 'PUT /open/%s HTTP/1.1\r\nHost: minio\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok' "$RANDOM" >/tmp/request
  if timeout 1 nc minio 80 -e sh -c 'cat /tmp/request; head -n 1 >/tmp/answer' && grep -q ' 200 ' /tmp/answer; then
    cut -d' ' -f1 /proc/uptime
  else
    echo failed
  fi
  sleep 0.1
done >/tmp/writes
"#;

/// The longest time between two successful writes, and how many failed.
fn measure(story: &Story, change: impl Fn(&mut Value)) -> (f64, usize) {
    story.sh(&format!("rm -f /tmp/stop; cat >/tmp/writer <<'END'{WRITER}END\nsh /tmp/writer >/dev/null 2>&1 &"));
    story.sh("until grep -qs '[0-9]' /tmp/writes; do sleep 0.1; done");
    let before = story.processes();
    story.edit(change);
    story.restarted(&before);
    let writes = story.sh("touch /tmp/stop; sleep 2; cat /tmp/writes; rm /tmp/writes");
    let times: Vec<f64> = writes.lines().filter_map(|line| line.parse().ok()).collect();
    assert!(writes.lines().last().is_some_and(|line| line != "failed"), "writes go on afterwards");
    (times.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max), writes.matches("failed").count())
}

#[test]
#[ignore = "a measurement, for `make soak`"]
fn how_long_changes_interrupt_writes() {
    let put =
        json!({"Effect": "Allow", "Principal": "*", "Action": ["s3:PutObject"], "Resource": ["arn:aws:s3:::open/*"]});
    let bucket = json!({"name": "open", "policy": {"Version": "2012-10-17", "Statement": [put]}});
    let story = Story::running(spec(4, 1, json!({"image": images::old_minio(), "buckets": [bucket]})));
    story.synced();

    let mut report = String::new();
    for image in [images::minio(), images::old_minio(), images::minio()] {
        let (gap, failed) = measure(&story, |spec| spec["image"] = image.as_str().into());
        report += &format!("together: longest gap {gap:.1} s, {failed} writes failed\n");
    }
    let (gap, failed) = measure(&story, |spec| spec["env"] = json!([{"name": "TZ", "value": "UTC"}]));
    report += &format!("rolling: longest gap {gap:.1} s, {failed} writes failed\n");
    // The test harness would swallow `println!`.
    std::io::Write::write_all(&mut std::io::stdout(), report.as_bytes()).unwrap();
}
