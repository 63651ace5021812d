//! The speed-ups as an SVG bar chart.

const WIDTH: f64 = 760.0;
const BARS_LEFT: f64 = 270.0;
const BARS_WIDTH: f64 = 430.0;
const TOP: f64 = 62.0;
const ROW: f64 = 20.0;

/// One bar for each model, longest first, with a line where LiteRT stands.
pub(super) fn draw(speedups: &[(String, f64)], mean: f64, threads: u32) -> String {
    let mut speedups = speedups.to_vec();
    speedups.sort_by(|a, b| b.1.total_cmp(&a.1));
    let unit = BARS_WIDTH / speedups.first().map_or(1.0, |(_, most)| most.max(1.0));
    let bottom = TOP + ROW * speedups.len() as f64;

    let bar = |(row, (name, ratio)): (usize, &(String, f64))| {
        let (y, length) = (TOP + ROW * row as f64, unit * ratio);
        let (baseline, name_end, figure_start) = (y + 13.0, BARS_LEFT - 8.0, BARS_LEFT + length.max(unit) + 6.0);
        let name = name.replace('&', "&amp;").replace('<', "&lt;");
        let colour = if *ratio >= 1.0 { "#2f74c0" } else { "#c8692c" };
        format!(
            r#"<text x="{name_end}" y="{baseline}" text-anchor="end">{name}</text>
<rect x="{BARS_LEFT}" y="{}" width="{length:.1}" height="14" fill="{colour}"/>
<text x="{figure_start:.1}" y="{baseline}">{ratio:.2}×</text>
"#,
            y + 2.0
        )
    };
    let bars: String = speedups.iter().enumerate().map(bar).collect();
    let (height, level, caption) = (bottom + 26.0, BARS_LEFT + unit, bottom + 16.0);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" font-family="sans-serif" font-size="12" fill="#1f2328">
<rect width="100%" height="100%" fill="#fff"/>
<text x="16" y="26" font-size="16" font-weight="bold">rulite's speed, as a multiple of LiteRT's with XNNPACK</text>
<text x="16" y="46">{threads} thread(s); geometric mean {mean:.2}× over {} models</text>
{bars}<path d="M{level:.1} {TOP}V{bottom}" stroke="#1f2328" stroke-dasharray="3 3"/>
<text x="{level:.1}" y="{caption}" text-anchor="middle">LiteRT</text>
</svg>
"##,
        speedups.len()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_are_to_scale_and_names_stay_text() {
        let chart = draw(&[("a<b".into(), 1.0), ("c".into(), 2.0)], 1.41, 1);
        assert!(chart.contains(r#"y="64" width="430.0""#) && chart.contains(r#"y="84" width="215.0""#), "{chart}");
        assert!(chart.contains(">a&lt;b<"));
    }
}
