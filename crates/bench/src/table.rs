//! Markdown tables, printed as they are measured.

pub fn heading(title: &str, columns: impl IntoIterator<Item = impl ToString>) {
    let columns: Vec<_> = columns.into_iter().map(|column| column.to_string()).collect();
    println!(
        "\n### {title}\n\n| {} |\n|---|{}",
        columns.join(" | "),
        "--:|".repeat(columns.len() - 1)
    );
}

pub fn row(label: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {label} | {} |", Vec::from_iter(cells).join(" | "));
}

/// `1234567` as `1,234,567`.
pub fn grouped(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}
