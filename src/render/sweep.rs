//! Shows the variants of a sweep as a table, the fastest first.

use starpu_machine::units::{count, time};

use super::json::word;
use super::page::{Page, Tone};
use super::table::{Column, Row};
use crate::kernel::{CaseResult, Verdict};

pub(super) fn verdict_words(result: &CaseResult) -> String {
    match result.verdict {
        _ if result.is_suspect() => "suspect".into(),
        Verdict::Pass if result.is_unprobed => "pass, not probed".into(),
        verdict => word(verdict),
    }
}

/// `variants` are those of one kernel in one case.
pub(super) fn ranking(page: &mut Page, variants: &[CaseResult]) {
    let mut sorted: Vec<_> = variants.iter().collect();
    let median_us = |result: &CaseResult| result.kernel_us.map_or(0.0, |time_us| time_us.median);
    sorted.sort_by(|first, second| {
        let place = |result: &CaseResult| result.rank.unwrap_or(usize::MAX);
        place(first).cmp(&place(second)).then(median_us(first).total_cmp(&median_us(second)))
    });
    let sharers = |rank| variants.iter().filter(|other| other.rank == Some(rank)).count();
    let row = |result: &&CaseResult| -> Row {
        let values = result.variant.iter().map(|(_, value)| value.clone());
        let (rank, figures) = match result.rank.zip(result.kernel_us) {
            Some((rank, time_us)) => {
                let spread = format!("±{:.0}%", (100.0 * time_us.spread()).ceil());
                let slower = format!("{:.2}x", time_us.median / median_us(sorted[0]));
                let level = if sharers(rank) > 1 { "=" } else { "" };
                (format!("{level}{rank}"), [time(time_us.median), spread, slower])
            }
            None => ("-".into(), Default::default()),
        };

        [rank].into_iter().chain(values).chain(figures).chain([verdict_words(result)]).collect()
    };
    let names = variants[0].variant.iter().map(|(name, _)| Column::figures(name));
    let figures = ["Time", "Spread", "Of best"].map(Column::figures);
    let columns = [Column::figures("Rank")]
        .into_iter()
        .chain(names)
        .chain(figures)
        .chain([Column::text("Verdict")]);
    page.table(&columns.collect::<Vec<_>>(), sorted.iter().map(row));

    if sharers(1) > 1 {
        let text = format!(
            "The first {} are level: their times cannot be told apart.",
            count(sharers(1), "variant")
        );
        page.toned(Tone::Dim, &text);
    } else if variants.iter().filter_map(|result| result.rank).any(|rank| sharers(rank) > 1) {
        page.toned(
            Tone::Dim,
            "Those that share a rank are level: their times cannot be told apart.",
        );
    }
}
