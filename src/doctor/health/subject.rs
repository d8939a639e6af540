//! A card that is being judged, and how the findings about several are put together.

use starpu_machine::finding::{CardName, Finding};
use starpu_machine::health::CardHealth;
use starpu_machine::inventory::View;
use starpu_machine::topology::pci::Vendor;
use starpu_machine::units::ranges;

/// A piece of hardware, whether or not an API shows it.
pub struct Subject<'a> {
    /// How a sentence about it begins.
    pub label: String,
    pub name: CardName,
    pub vendor: Vendor,
    /// What NVML said of it before any work.
    pub first: Option<&'a CardHealth>,
    /// The latest that NVML said of it.
    pub now: Option<&'a CardHealth>,
}

/// Has `judge` find what there is to say of each subject, as the rest of a sentence about it.
/// Findings with one code and one verdict then become one, which names all their cards.
pub(super) fn about_subjects<'a>(
    subjects: impl IntoIterator<Item = &'a Subject<'a>>,
    judge: impl Fn(&Subject) -> Vec<Finding>,
) -> Vec<Finding> {
    join_alike(subjects.into_iter().map(|subject| (subject, judge(subject))))
}

/// Does what [`about_subjects`] does, for findings that have been made for each view.
pub fn about_views<'a>(judged: impl Iterator<Item = (&'a View, Vec<Finding>)>) -> Vec<Finding> {
    let subject = |view: &View| Subject {
        label: view.card_label(),
        name: view.card_name(),
        vendor: Vendor::from_id(view.info.vendor_id),
        first: None,
        now: None,
    };
    let (subjects, findings): (Vec<_>, Vec<_>) =
        judged.map(|(view, findings)| (subject(view), findings)).unzip();
    join_alike(subjects.iter().zip(findings))
}

fn join_alike<'a>(judged: impl Iterator<Item = (&'a Subject<'a>, Vec<Finding>)>) -> Vec<Finding> {
    let verdict = |finding: &Finding| (finding.code, finding.severity, finding.reason);
    let mut groups: Vec<Vec<(&Subject, Finding)>> = Vec::new();
    for (subject, findings) in judged {
        for finding in findings {
            match groups.iter_mut().find(|group| verdict(&group[0].1) == verdict(&finding)) {
                Some(group) => group.push((subject, finding)),
                None => groups.push(vec![(subject, finding)]),
            }
        }
    }
    groups.iter().map(|group| join(group)).collect()
}

fn join(group: &[(&Subject, Finding)]) -> Finding {
    let alike = group.chunk_by(|(_, first), (_, second)| first.summary == second.summary);
    let sentence =
        |alike: &[(&Subject, Finding)]| format!("{} {}", name_all(alike), alike[0].1.summary);
    let mut cards: Vec<_> = group.iter().map(|(subject, _)| subject.name.clone()).collect();
    cards.dedup();
    Finding {
        summary: alike.map(sentence).collect::<Vec<_>>().join(". "),
        cards,
        covers: group.iter().flat_map(|(_, finding)| finding.covers.clone()).collect(),
        ..group[0].1.clone()
    }
}

fn name_all(alike: &[(&Subject, Finding)]) -> String {
    let names = || alike.iter().map(|(subject, _)| &subject.name);
    let addresses: Vec<_> =
        names().filter_map(|name| Some(name.pci_address.as_ref()?.to_string())).collect();
    match (alike, names().map(|name| name.index).collect::<Option<Vec<_>>>()) {
        ([(subject, finding)], _) => match &addresses[..] {
            // The kernel and the vendors' tools know a card by its address.
            [address] if finding.is_problem() && subject.name.index.is_some() => {
                format!("{} at {address}", subject.label)
            }
            _ => subject.label.clone(),
        },
        (_, Some(indexes)) => format!("Each of the devices {}", ranges(indexes)),
        (_, None) => format!("Each of the cards at {}", addresses.join(", ")),
    }
}
