//! When backups are due, and when they are late. No I/O.

use croner::{
    Cron,
    parser::{CronParser, Seconds, Year},
};
use jiff::{Timestamp, tz::TimeZone};
use tenantry_api::{backup::BackupOptions, non_empty};
use tenantry_backup_job::Failure;

use crate::failure::because;

pub struct Schedule {
    cron: Cron,
    zone: TimeZone,
}

impl Schedule {
    pub fn of(options: &BackupOptions) -> Result<Option<Self>, Failure> {
        let invalid = |field: &str, problem: String| because("InvalidSpec", format!("spec.backup.{field}: {problem}"));
        let name = non_empty(&options.time_zone).unwrap_or("UTC");
        let zone = TimeZone::get(name)
            .map_err(|_| invalid("timeZone", format!("{name:?} is no time zone; write one such as Europe/Berlin")))?;
        let Some(text) = non_empty(&options.schedule) else { return Ok(None) };
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build();
        let schedule = parser.parse(text).ok().map(|cron| Self { cron, zone });
        let problem =
            format!("{text:?} names no time; write minute, hour, day, month and weekday, as in \"0 2 * * *\"");
        schedule
            .filter(|it| it.after(Timestamp::UNIX_EPOCH).is_some())
            .map(Some)
            .ok_or_else(|| invalid("schedule", problem))
    }

    pub fn after(&self, time: Timestamp) -> Option<Timestamp> {
        let whole = Timestamp::from_second(time.as_second()).ok()?.to_zoned(self.zone.clone());
        self.cron.find_next_occurrence(&whole, false).ok().map(|it| it.timestamp())
    }

    /// A backup is late if it has not completed when the one after it is due.
    pub fn late_after(&self, success: Timestamp) -> Option<Timestamp> {
        self.after(self.after(success)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schedule(text: &str, zone: &str) -> Result<Schedule, String> {
        let options = BackupOptions { schedule: Some(text.into()), time_zone: Some(zone.into()), ..Default::default() };
        Schedule::of(&options).map(Option::unwrap).map_err(|failure| failure.message)
    }

    #[test]
    fn a_daily_backup_runs_once_on_the_days_when_the_clocks_change() {
        let daily = schedule("30 2 * * *", "Europe/Berlin").unwrap();
        let runs = |from: &str| -> Vec<_> {
            let times = std::iter::successors(daily.after(from.parse().unwrap()), |it| daily.after(*it));
            times.take(3).map(|it| it.strftime("%d %H:%M").to_string()).collect()
        };
        assert_eq!(runs("2026-03-28T00:00:00.5Z"), ["28 01:30", "29 01:00", "30 00:30"]);
        assert_eq!(runs("2026-10-24T00:00:00Z"), ["24 00:30", "25 00:30", "26 01:30"]);
    }

    #[test]
    fn a_backup_is_late_once_the_next_is_due() {
        let late = schedule("@daily", "").unwrap().late_after("2026-01-01T00:20:00Z".parse().unwrap());
        assert_eq!(late, "2026-01-03T00:00:00Z".parse().ok());
    }

    #[test]
    fn what_names_no_time_is_refused() {
        for text in ["daily", "0 0 2 * * *", "61 * * * *", "0 0 30 2 *"] {
            assert!(schedule(text, "").is_err_and(|it| it.starts_with("spec.backup.schedule:")), "{text}");
        }
        assert!(schedule("* * * * *", "Berlin").is_err_and(|it| it.starts_with("spec.backup.timeZone:")));
    }
}
