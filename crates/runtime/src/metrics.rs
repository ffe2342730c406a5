//! The operator's own metrics.

use std::time::Duration;

use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry, TextEncoder};

use crate::Owner;

/// Counts passes. Clones share their counts.
#[derive(Clone)]
pub struct Metrics {
    registry: Registry,
    passes: IntCounterVec,
    durations: HistogramVec,
}

impl Metrics {
    /// Metrics that all stand at zero.
    pub fn new() -> prometheus::Result<Self> {
        let passes = IntCounterVec::new(
            Opts::new("tenantry_reconciles_total", "Passes over a Tenant, by how they ended."),
            &["controller", "result"],
        )?;
        let durations = HistogramVec::new(
            HistogramOpts::new("tenantry_reconcile_duration_seconds", "How long a pass over a Tenant took.")
                .buckets(vec![0.01, 0.05, 0.25, 1.0, 5.0, 30.0]),
            &["controller"],
        )?;
        let registry = Registry::new();
        registry.register(Box::new(passes.clone()))?;
        registry.register(Box::new(durations.clone()))?;
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        Ok(Self { registry, passes, durations })
    }

    /// Everything, in Prometheus' text format.
    pub fn render(&self) -> prometheus::Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }

    pub(crate) fn count_pass(&self, owner: Owner, failed: bool, took: Duration) {
        self.passes.with_label_values(&[owner.name(), if failed { "error" } else { "success" }]).inc();
        self.durations.with_label_values(&[owner.name()]).observe(took.as_secs_f64());
    }
}
