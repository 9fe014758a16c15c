//! Markdown tables and an SVG chart of the views' results.

use crate::cases::Case;
use crate::report::figure;
use crate::transfers::DIRECTIONS;
use crate::views::Row;

/// Below this, a flat copy's time is mostly that of starting, and not that of the memory.
const SMALL_MICROSECONDS: f64 = 10.0;

impl Row {
    /// The speeds of the peers and of the engine, as shares of the flat copy's.
    fn shares(&self) -> impl Iterator<Item = Option<f64>> {
        self.peers.iter().copied().chain([Some(self.engine)]).map(|time| Some(self.flat / time?))
    }
}

fn large(rows: &[Row]) -> impl Iterator<Item = &Row> {
    rows.iter().filter(|row| row.flat > SMALL_MICROSECONDS)
}

fn title_of(peer: &str) -> &str {
    match peer {
        "torch" => "PyTorch",
        "xla" => "XLA",
        "cutensor" => "cuTENSOR",
        _ => "CCCL",
    }
}

/// Prints the geometric mean and the least of each column.
fn summary(group: &str, columns: &[Vec<f64>], before: &str) {
    let mean = |shares: &[f64]| {
        (shares.iter().map(|share| share.ln()).sum::<f64>() / shares.len() as f64).exp()
    };
    let least = |shares: &[f64]| shares.iter().copied().fold(f64::INFINITY, f64::min);
    for (name, summarise) in
        [("Geometric mean", &mean as &dyn Fn(&[f64]) -> f64), ("Least", &least)]
    {
        let shares = columns.iter().map(|column| (!column.is_empty()).then(|| summarise(column)));
        println!("| {name}{group} |{before}{}", cells(shares));
    }
}

fn cells(shares: impl IntoIterator<Item = Option<f64>>) -> String {
    shares
        .into_iter()
        .map(|share| share.map_or(" |".into(), |share| format!(" {share:.2} |")))
        .collect()
}

pub fn table(peers: &[&str], rows: &[Row]) {
    let titles: String = peers.iter().map(|peer| format!(" {} |", title_of(peer))).collect();
    println!(
        "| View | Flat, µs | Engine, µs |{titles} Engine |\n|---|{}",
        "--:|".repeat(3 + peers.len())
    );
    for row in rows {
        let missed = row
            .target
            .filter(|target| row.flat / row.engine < *target)
            .map(|target| format!(", below {target}"));
        println!(
            "| `{}`{} | {} | {} |{}",
            row.name,
            missed.unwrap_or_default(),
            figure(row.flat),
            figure(row.engine),
            cells(row.shares())
        );
    }
    let (large, small): (Vec<_>, Vec<_>) =
        rows.iter().partition(|row| row.flat > SMALL_MICROSECONDS);
    for (group, rows) in [(", above 10 µs", &large), (", below 10 µs", &small)]
        .into_iter()
        .filter(|group| !group.1.is_empty())
    {
        let columns: Vec<_> = (0..=peers.len())
            .map(|column| rows.iter().filter_map(|row| row.shares().nth(column)?).collect())
            .collect();
        summary(group, &columns, " | |");
    }
    println!();
    if let Some(most) = small.iter().map(|row| row.engine - row.flat).max_by(f64::total_cmp) {
        let close = small.iter().filter(|row| row.engine <= row.flat + 1.0).count();
        println!(
            "Of the {} below 10 µs, {close} take at most 1 µs longer than the flat copy, and none more than {most:.1} µs.",
            small.len()
        );
    }
    for (column, peer) in peers.iter().enumerate() {
        // Two runs of one kernel differ by up to 3%.
        let ahead = rows
            .iter()
            .filter(|row| row.peers[column].is_some_and(|time| time * 1.03 < row.engine))
            .count();
        println!(
            "{} is ahead on {ahead} of {}.",
            title_of(peer),
            rows.iter().filter(|row| row.peers[column].is_some()).count()
        );
    }
    println!();
}

pub fn host_table(cases: &[Case], columns: &[Vec<f64>]) {
    let titles: String = DIRECTIONS[1..].iter().map(|(title, _)| format!(" {title} |")).collect();
    println!("| View |{titles}\n|---|--:|--:|--:|--:|");
    for (index, case) in cases.iter().enumerate() {
        println!("| `{}` |{}", case.name, cells(columns.iter().map(|column| Some(column[index]))));
    }
    summary("", columns, "");
    println!();
}

/// One bar for each view and contender. The axis ends at 1.2, and a longer bar is cut there.
pub fn chart(card: &str, peers: &[&str], rows: &[Row]) -> String {
    let series: Vec<_> = peers
        .iter()
        .map(|peer| title_of(peer))
        .zip(["#dd6b20", "#a0aec0", "#68a357", "#9f7aea", "#d6b02b"])
        .chain([("gpu-memcpy", "#2b6cb0")])
        .collect();
    let height = 5 + 7 * series.len();
    let (x, bottom) =
        (|share: f64| 140.0 + 400.0 * share.min(1.2), 60 + height * large(rows).count());
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='670' height='{}' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='12' y='22' font-size='14'>Speed of copying a view, as a share of a flat copy's ({card})</text>\n",
        bottom + 28
    );
    for (index, (name, colour)) in series.iter().enumerate() {
        let left = 140 + 85 * index;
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
        let (top, share) = (62 + height * index, row.flat / row.engine);
        let name = row.name.replace('&', "&amp;").replace('<', "&lt;");
        svg += &format!("<text x='132' y='{}' text-anchor='end'>{name}</text>", top + 11);
        for (bar, share) in row.shares().enumerate() {
            let end = x(share.unwrap_or(0.0));
            svg += &format!(
                "<path d='M140 {}H{end:.0}' stroke='{}' stroke-width='6'/>",
                top + 7 * bar,
                series[bar].1
            );
        }
        svg += &format!(
            "<text x='{:.0}' y='{}' font-size='10'>{share:.2}</text>\n",
            x(share) + 4.0,
            top + height - 8
        );
    }
    svg + "</svg>\n"
}
