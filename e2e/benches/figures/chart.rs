//! Each case's ratio to its floor, as an SVG.

use std::fmt;

const WIDTH: u32 = 1000;
const LINE: u32 = 24;
/// The heights of the heading and of the axis' labels.
const TOP: u32 = 60;
const BOTTOM: u32 = 30;
/// Where the bars begin. The cases' names end just before it.
const LEFT: f64 = 540.0;
/// The length of a bar that equals its floor.
const UNIT: f64 = 110.0;
/// A longer bar is cut off here, so that it does not squeeze the others.
const MOST: u32 = 3;

pub struct Bar<'a> {
    pub case: &'a str,
    pub ratio: f64,
    pub is_missed: bool,
}

pub struct Chart<'a>(pub Vec<Bar<'a>>);

fn x_of(ratio: f64) -> f64 {
    LEFT + ratio.min(MOST.into()) * UNIT
}

impl Bar<'_> {
    fn draw(&self, f: &mut fmt::Formatter<'_>, middle: u32) -> fmt::Result {
        let name = self.case.replace('`', "").replace('&', "&amp;").replace('<', "&lt;");
        let (colour, verdict) = if self.is_missed { ("#d9730d", ", missed") } else { ("#3987d6", "") };
        let (end, top, baseline) = (x_of(self.ratio), middle - 7, middle + 4);
        writeln!(f, r#"<text x="{}" y="{baseline}" text-anchor="end">{name}</text>"#, LEFT - 10.0)?;
        writeln!(f, r#"<path d="M{LEFT} {top}H{end:.1}{}H{LEFT}z" fill="{colour}"/>"#, self.tip())?;
        // The figure stays clear of the floor's line.
        writeln!(f, r#"<text x="{:.1}" y="{baseline}">{:.2}{verdict}</text>"#, end.max(x_of(1.0)) + 10.0, self.ratio)
    }

    /// A bar that is cut off ends in a point.
    fn tip(&self) -> &'static str {
        if self.ratio > MOST.into() { "l7 7l-7 7" } else { "v14" }
    }
}

impl fmt::Display for Chart<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = "Cost as a multiple of the floor, which is the same work with no operator";
        let axis = TOP + LINE * u32::try_from(self.0.len()).unwrap();
        let height = axis + BOTTOM;
        write!(f, r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" role="img" "#)?;
        writeln!(f, r##"font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">"##)?;
        writeln!(f, "<title>{title}</title>")?;
        // A page's theme need not be the system's, so the chart brings its own background.
        writeln!(f, r##"<rect width="{WIDTH}" height="{height}" rx="8" fill="#f6f8fa"/>"##)?;
        writeln!(f, r#"<text x="20" y="32" font-size="16" font-weight="bold">{title}</text>"#)?;
        for (line, bar) in (0..).zip(&self.0) {
            bar.draw(f, TOP + line * LINE + LINE / 2)?;
        }
        writeln!(f, r##"<path d="M{} {}V{axis}" stroke="#1f2328" stroke-dasharray="3 3"/>"##, x_of(1.0), TOP - 4)?;
        for ratio in 0..=MOST {
            let label = if ratio == 1 { "floor".into() } else { ratio.to_string() };
            writeln!(f, r#"<text x="{}" y="{}" text-anchor="middle">{label}</text>"#, x_of(ratio.into()), axis + 18)?;
        }
        writeln!(f, "</svg>")
    }
}
