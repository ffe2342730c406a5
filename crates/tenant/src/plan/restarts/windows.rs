//! Maintenance windows.

use std::time::Duration;

use jiff::{Timestamp, civil::Time, tz::TimeZone};
use tenantry_api::{MaintenanceWindow, duration, non_empty};

use crate::problem::{Problem, Reason};

const LENGTHS: std::ops::RangeInclusive<Duration> = Duration::from_mins(5)..=Duration::from_hours(168);

/// When the next window opens. `None` if one is open, or there are none.
pub fn next_opening(windows: &[MaintenanceWindow], now: Timestamp) -> Result<Option<Timestamp>, Problem> {
    let mut starts = Vec::new();
    for (index, window) in windows.iter().enumerate() {
        let invalid =
            |problem: String| Reason::InvalidSpec.because(format!("spec.maintenanceWindows[{index}].{problem}"));
        starts.extend(first_start(window, now).map_err(invalid)?);
    }
    Ok(starts.into_iter().min().filter(|start| *start > now))
}

/// The start of the window's first period that has not ended.
fn first_start(window: &MaintenanceWindow, now: Timestamp) -> Result<Option<Timestamp>, String> {
    let name = non_empty(&window.time_zone).unwrap_or("UTC");
    let zone = TimeZone::get(name)
        .map_err(|_| format!("timeZone: {name:?} is no time zone; write one such as Europe/Berlin"))?;
    let time = Time::strptime("%H:%M", &window.start).map_err(|_| "start: write a time such as 02:00".to_owned())?;
    let length = duration::parse(&window.duration).filter(|it| LENGTHS.contains(it));
    let length = length.ok_or_else(|| "duration: write one from 5m to 168h".to_owned())?;

    let today = now.to_zoned(zone.clone()).date();
    let days = (-8..=8).filter_map(|days| today.checked_add(jiff::Span::new().days(days)).ok());
    let is_listed = |day: &jiff::civil::Date| {
        window.days.is_empty() || window.days.iter().any(|it| *it as i8 == day.weekday().to_monday_zero_offset())
    };
    let mut starts = days.filter(is_listed).filter_map(|day| zone.to_timestamp(day.to_datetime(time)).ok());
    Ok(starts.find(|start| start.checked_add(length).is_ok_and(|end| end > now)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn next(windows: &Value, now: &str) -> Result<Option<String>, String> {
        let windows: Vec<_> = serde_json::from_value(windows.clone()).unwrap();
        let next = next_opening(&windows, now.parse().unwrap()).map_err(|it| it.message)?;
        Ok(next.map(|it| it.strftime("%a %d %R").to_string()))
    }

    #[test]
    fn a_window_keeps_to_its_own_clock_and_may_pass_midnight() {
        let night = json!([{"days": ["Saturday"], "start": "23:00", "duration": "2h", "timeZone": "Europe/Berlin"}]);
        assert_eq!(next(&night, "2026-03-28T21:59:59Z"), Ok(Some("Sat 28 22:00".into())));
        assert_eq!(next(&night, "2026-03-28T23:30:00Z"), Ok(None));
        assert_eq!(next(&night, "2026-03-29T00:00:00Z"), Ok(Some("Sat 04 21:00".into())));
        let skipped = json!([{"start": "2:30", "duration": "1h", "timeZone": "Europe/Berlin"}, {"start": "12:00", "duration": "1h"}]);
        assert_eq!(next(&skipped, "2026-03-29T00:00:00Z"), Ok(Some("Sun 29 01:30".into())));
        assert_eq!(next(&json!([]), "2026-03-29T00:00:00Z"), Ok(None));
    }

    #[test]
    fn a_window_that_names_no_time_is_refused() {
        for (field, value) in [("timeZone", "Berlin"), ("start", "25:00"), ("duration", "1m"), ("duration", "")] {
            let mut window = json!({"start": "02:00", "duration": "1h"});
            window[field] = value.into();
            assert!(next(&json!([window]), "2026-01-01T00:00:00Z").unwrap_err().contains(&format!("[0].{field}:")));
        }
    }
}
