//! Markdown tables of the transfers' results.

use crate::transfers::Row;

impl Row {
    fn speedup(&self) -> f64 {
        self.driver / self.engine
    }

    fn is_behind_driver(&self) -> bool {
        self.speedup() < 0.9 && self.engine > self.driver + 1.0
    }

    /// Level means within the spread between two runs of the same kernel: 3%, or 0.3 µs.
    fn is_behind_torch(&self) -> bool {
        self.torch.is_some_and(|torch| self.engine > (torch * 1.03).max(torch + 0.3))
    }
}

pub fn figure(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 100.0))
}

pub fn start_comparisons(title: &str) {
    println!(
        "\n### {title}\n\n| Case | Engine, µs | Against | Its µs | Ratio of speeds | Target |\n|---|--:|---|--:|--:|--:|"
    );
}

/// A row of that table. The target is the least ratio of the engine's speed to the other's.
pub fn compare(case: &str, other: &str, [other_time, engine_time]: [f64; 2], target: f64) {
    let ratio = other_time / engine_time;
    let verdict = if ratio < target { ", missed" } else { "" };
    println!(
        "| {case} | {} | {other} | {} | {ratio:.2} | {target:.2}{verdict} |",
        figure(engine_time),
        figure(other_time)
    );
}

pub fn table<'a>(title: &str, rows: impl Iterator<Item = &'a Row>) {
    let rows: Vec<_> = rows.collect();
    let has_torch = rows.iter().any(|row| row.torch.is_some());
    let torch_cell = |cell: &str| if has_torch { format!(" {cell} |") } else { String::new() };
    println!(
        "### {title}\n\n| Shape | Route | Driver, µs | Flat, µs |{} Engine, µs | Speed-up |",
        torch_cell("PyTorch, µs")
    );
    println!("|---|---|--:|--:|{}--:|--:|", torch_cell("--:").replace(' ', ""));
    for row in rows {
        let route = row
            .route
            .as_ref()
            .and_then(|route| route.split('(').next())
            .unwrap_or("batch")
            .to_lowercase();
        let [driver, flat, engine] = [row.driver, row.flat, row.engine].map(figure);
        let torch = torch_cell(&row.torch.map(figure).unwrap_or_default());
        let decimals = usize::from(row.speedup() < 100.0) + usize::from(row.speedup() < 10.0);
        println!(
            "| `{}` | {route} | {driver} | {flat} |{torch} {engine} | {:.decimals$}× |",
            row.shape,
            row.speedup()
        );
    }
    println!();
}

pub fn sweep(directions: &[&str], rows: &[Row]) {
    println!(
        "### random shapes\n\n| Memory | Shapes | Least | Median | Most | Behind the driver | Behind PyTorch |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    for direction in directions {
        let mut rows: Vec<_> = rows.iter().filter(|row| row.direction == *direction).collect();
        rows.sort_by(|a, b| a.speedup().total_cmp(&b.speedup()));
        let [least, median, most] =
            [0, rows.len() / 2, rows.len() - 1].map(|index| rows[index].speedup());
        let count = |is_behind: fn(&Row) -> bool| rows.iter().filter(|row| is_behind(row)).count();
        let torch = if rows[0].torch.is_some() {
            count(Row::is_behind_torch).to_string()
        } else {
            String::new()
        };
        println!(
            "| {direction} | {} | {least:.2}× | {median:.2}× | {most:.0}× | {} | {torch} |",
            rows.len(),
            count(Row::is_behind_driver)
        );
    }
    println!();
    for direction in directions {
        let mut behind = rows
            .iter()
            .filter(|row| {
                row.direction == *direction && (row.is_behind_driver() || row.is_behind_torch())
            })
            .peekable();
        if behind.peek().is_some() {
            table(&format!("behind: {direction}"), behind);
        }
    }
}
