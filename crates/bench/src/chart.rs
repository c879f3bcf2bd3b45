//! A bar chart as SVG.

pub struct Bar {
    pub label: &'static str,
    pub value: f64,
    pub highlighted: bool,
}

pub fn draw(title: &str, bars: &[Bar]) -> String {
    let longest = bars.iter().map(|bar| bar.value).fold(0.0, f64::max);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='640' height='{}' font-family='sans-serif' font-size='14'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='16' y='26' font-weight='bold'>{title}</text>\n",
        56 + 28 * bars.len()
    );
    for (index, Bar { label, value, highlighted }) in bars.iter().enumerate() {
        let (top, width) = (44 + 28 * index, 440.0 * value / longest);
        let (baseline, colour) = (top + 15, if *highlighted { "#1f6feb" } else { "#9aa4af" });
        svg += &format!(
            "<text x='130' y='{baseline}' text-anchor='end'>{label}</text>\
             <rect x='140' y='{top}' width='{width:.0}' height='20' fill='{colour}'/>\
             <text x='{:.0}' y='{baseline}'>{value:.2}</text>\n",
            146.0 + width
        );
    }
    svg + "</svg>\n"
}
