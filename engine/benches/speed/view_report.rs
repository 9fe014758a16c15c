//! Markdown tables and an SVG chart of the views' results.

use crate::report::figure;
use crate::transfers::DIRECTIONS;
use crate::views::{Case, Row};

impl Row {
    /// The speeds of PyTorch, XLA and the engine, as shares of the flat copy's.
    fn shares(&self) -> [Option<f64>; 3] {
        [self.peers[0], self.peers[1], Some(self.engine)].map(|time| Some(self.flat / time?))
    }
}

/// The rows that are large enough for their speed to be that of the memory.
fn large(rows: &[Row]) -> impl Iterator<Item = &Row> {
    rows.iter().filter(|row| row.flat > 10.0)
}

/// Prints the geometric mean and the least of each column.
fn summary(columns: &[Vec<f64>], before: &str) {
    let mean = |shares: &[f64]| {
        (shares.iter().map(|share| share.ln()).sum::<f64>() / shares.len() as f64).exp()
    };
    let least = |shares: &[f64]| shares.iter().copied().fold(f64::INFINITY, f64::min);
    for (name, summarise) in
        [("Geometric mean", &mean as &dyn Fn(&[f64]) -> f64), ("Least", &least)]
    {
        let shares = columns.iter().map(|column| (!column.is_empty()).then(|| summarise(column)));
        println!("| {name} |{before}{}", cells(shares));
    }
    println!();
}

fn cells(shares: impl IntoIterator<Item = Option<f64>>) -> String {
    shares
        .into_iter()
        .map(|share| share.map_or(" |".into(), |share| format!(" {share:.2} |")))
        .collect()
}

pub fn table(rows: &[Row]) {
    println!(
        "| View | Flat, µs | Engine, µs | PyTorch | XLA | Engine |\n|---|--:|--:|--:|--:|--:|"
    );
    for row in rows {
        println!(
            "| `{}` | {} | {} |{}",
            row.name,
            figure(row.flat),
            figure(row.engine),
            cells(row.shares())
        );
    }
    summary(
        &[0, 1, 2].map(|column| large(rows).filter_map(|row| row.shares()[column]).collect()),
        " | |",
    );
}

pub fn host_table(cases: &[Case], columns: &[Vec<f64>]) {
    let titles: String = DIRECTIONS[1..].iter().map(|(title, _)| format!(" {title} |")).collect();
    println!("| View |{titles}\n|---|--:|--:|--:|--:|");
    for (index, case) in cases.iter().enumerate() {
        println!("| `{}` |{}", case.name, cells(columns.iter().map(|column| Some(column[index]))));
    }
    summary(columns, "");
}

/// Three bars for each view. The axis ends at 1.2, and a longer bar is cut there.
pub fn chart(card: &str, rows: &[Row]) -> String {
    const SERIES: [(&str, &str); 3] =
        [("PyTorch", "#dd6b20"), ("XLA", "#a0aec0"), ("gpu-memcpy", "#2b6cb0")];
    let (x, bottom) = (|share: f64| 140.0 + 400.0 * share.min(1.2), 60 + 26 * large(rows).count());
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='670' height='{}' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='12' y='22' font-size='14'>Speed of copying a view, as a share of a flat copy's ({card})</text>\n",
        bottom + 28
    );
    for (index, (name, colour)) in SERIES.iter().enumerate() {
        let left = 140 + 100 * index;
        svg += &format!(
            "<path d='M{left} 40h12' stroke='{colour}' stroke-width='10'/><text x='{}' y='44'>{name}</text>\n",
            left + 16
        );
    }
    for tick in [0.0, 0.25, 0.5, 0.75, 1.0] {
        svg += &format!(
            "<path d='M{0} 54V{bottom}' stroke='#ddd'/><text x='{0}' y='{1}' text-anchor='middle'>{tick}</text>\n",
            x(tick),
            bottom + 16
        );
    }
    for (index, row) in large(rows).enumerate() {
        let (top, share) = (62 + 26 * index, row.flat / row.engine);
        let name = row.name.replace('&', "&amp;").replace('<', "&lt;");
        svg += &format!("<text x='132' y='{}' text-anchor='end'>{name}</text>", top + 11);
        for (series, share) in row.shares().into_iter().enumerate() {
            let end = x(share.unwrap_or(0.0));
            svg += &format!(
                "<path d='M140 {}H{end:.0}' stroke='{}' stroke-width='6'/>",
                top + 7 * series,
                SERIES[series].1
            );
        }
        svg += &format!(
            "<text x='{:.0}' y='{}' font-size='10'>{share:.2}</text>\n",
            x(share) + 4.0,
            top + 18
        );
    }
    svg + "</svg>\n"
}
