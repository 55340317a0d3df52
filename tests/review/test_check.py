from dataclasses import replace

import numpy as np
import pytest

from gatescope.core.errors import CannotAnswer
from support.review import (
    CD4,
    CD8,
    MARKERS,
    NK,
    B,
    T,
    check,
    cohort_of,
    flagged,
    make_sample,
    regated,
)


@pytest.fixture
def samples():
    return [make_sample(seed) for seed in range(7)]


def cut(sample, gate, marker):
    values, inside = sample.events[:, MARKERS.index(marker)], sample.membership[gate]
    return regated(sample, {gate: inside & (values <= np.median(values[inside]))})


def test_a_sound_cohort_has_no_flag_and_no_note(samples):
    findings = check(samples)
    assert len(findings) == 7 * 5
    assert not any(one.flagged or one.reason or one.note for one in findings.values())


def test_a_gate_on_other_cells_is_named_for_them(samples):
    samples[2] = regated(samples[2], {NK: samples[2].membership[B]})
    findings = check(samples)
    assert flagged(findings) == {(2, NK)}
    assert findings[2, NK].reason == "looks like B, not NK: CD19 is high"
    assert MARKERS[findings[2, NK].markers[0]] == "CD19"


def test_a_leak_is_measured(samples):
    own, other = samples[0].membership[B], samples[0].membership[NK]
    taken = other & (np.cumsum(other) <= own.sum() * 0.3 / 0.7)
    samples[0] = regated(samples[0], {B: own | taken})
    findings = check(samples)
    assert flagged(findings) == {(0, B)}
    assert findings[0, B].reason.startswith("about 30% of it looks like NK: CD19 is low")


def test_a_cut_scores_alike_whether_its_events_are_ungated_or_in_another_gate(samples):
    whole = samples[1].membership
    samples[1] = cut(samples[1], B, "CD45")
    ungated = check(samples)[1, B]
    samples[1] = regated(samples[1], {NK: whole[NK] | (whole[B] & ~samples[1].membership[B])})
    elsewhere = check(samples)[1, B]
    assert ungated.reason == "cut off above the median of CD45"
    assert elsewhere.reason == "cut off above the median of CD45 (now in NK)"
    assert elsewhere.score == pytest.approx(ungated.score, rel=0.15)


def test_a_parent_is_blamed_and_not_its_children(samples):
    samples[3] = cut(samples[3], T, "CD45")
    findings = check(samples)
    assert flagged(findings) == {(3, T)}
    assert findings[3, CD4].reason == "lies within T, which is flagged"


def test_a_child_is_blamed_and_not_its_parent(samples):
    samples[3] = cut(samples[3], CD8, "CD45")
    assert flagged(check(samples)) == {(3, CD8)}


def test_an_emptied_child_is_flagged(samples):
    samples[3] = regated(samples[3], {CD8: False})
    findings = check(samples)
    assert flagged(findings) == {(3, CD8)}
    assert findings[3, CD8].reason.startswith("empty, though about")


def test_a_missing_gate_is_flagged_and_a_gate_of_one_sample_is_not_judged(samples):
    drawn = np.arange(5) != B
    samples[4] = replace(regated(samples[4], {B: False}), drawn=drawn)
    findings = check(samples)
    assert flagged(findings) == {(4, B)}
    assert findings[4, B].reason == "missing here, present in the rest"

    lone = [samples[0], *(replace(regated(s, {B: False}), drawn=drawn) for s in samples[1:])]
    findings = check(lone)
    assert not flagged(findings) and (1, B) not in findings
    assert np.isnan(findings[0, B].score)
    assert findings[0, B].reason.startswith("too few samples to judge")


def test_several_bad_gates_of_one_population_do_not_hide_each_other(samples):
    for at in (0, 1):
        samples[at] = regated(samples[at], {NK: samples[at].membership[B]})
    samples[2] = cut(samples[2], CD4, "CD3")
    assert flagged(check(samples)) == {(0, NK), (1, NK), (2, CD4)}


def test_size_earns_a_note_and_no_flag(samples):
    samples[0] = make_sample(0, shares=(0.3, 0.2, 1.5, 0.1, 0.3))
    samples[1] = make_sample(1, shares=(0.3, 0.2, 0.1, 0.002, 0.3))
    findings = check(samples)
    assert not flagged(findings)
    assert findings[0, B].note.startswith("unusually large: 6")
    assert findings[1, NK].note.startswith("unusually small")


def test_a_shifted_sample_and_a_batch_raise_no_flag_and_hide_none(samples):
    samples[0] = make_sample(0, shift=0.2)
    for at in (4, 5, 6):
        samples[at] = make_sample(at, shift=np.array([-0.15, 0, 0.2, 0, 0.1]))
    assert not flagged(check(samples))
    samples[0] = cut(samples[0], B, "CD19")
    assert flagged(check(samples)) == {(0, B)}


def test_cells_that_no_other_sample_has_are_not_missed_from_a_gate(samples):
    events = samples[0].events.copy()
    blasts = np.flatnonzero(~samples[0].membership.any(axis=0))[:400]
    events[blasts] += np.float32([0, 0.7, 0, 0.6, 0.6])
    samples[0] = replace(samples[0], events=events)
    assert not flagged(check(samples))


def test_rejected_gates_stop_outvoting_the_right_ones(samples):
    for at in range(4):
        samples[at] = cut(samples[at], B, "CD45")
    rejected = np.zeros((7, 5), bool)
    rejected[:4, B] = True
    findings = check(samples, rejected=rejected)
    assert flagged(findings) == {(at, B) for at in range(4)}
    assert {peer for at in range(7) for peer in findings[at, B].peers} == {"4", "5", "6"}


def test_within_groups_each_keeps_its_own_convention():
    samples = [make_sample(seed) for seed in range(12)]
    for at in range(3):
        samples[at] = cut(samples[at], B, "CD45")
    assert flagged(check(samples)) == {(0, B), (1, B), (2, B)}
    findings = check(samples, groups=["a"] * 3 + ["b"] * 8 + ["c"])
    assert not flagged(findings)
    assert set(findings[0, B].peers) == {"1", "2"}
    assert not findings[0, B].borrowed
    assert findings[11, B].borrowed and findings[11, B].score < 4


def test_a_trusted_sample_shows_a_mistake_that_all_the_others_share(samples):
    for at in range(1, 7):
        samples[at] = cut(samples[at], B, "CD45")
    assert len(flagged(check(samples)) - {(0, B)}) <= 2
    findings = check(samples, trusted=[0])
    assert flagged(findings) == {(at, B) for at in range(1, 7)}
    assert findings[3, B].reason == "cut off above the median of CD45"
    assert findings[0, B].reason.startswith("trusted")


def test_only_a_close_call_is_drawn_again_and_its_draws_are_averaged(samples):
    """Made-up draws put the share of B that is disputed now below, now above a level."""
    samples = samples[:5]

    def evidence(shares):
        asked = []

        def keep(key, make):
            found = first.get(key) or make()
            first[key], own = found, key[0] == keys[0]
            if own and key[1] is not None:
                asked.append(key[1])
            share = shares[(key[1] or 0) % len(shares)] if own else 0
            extra, none = (np.arange(5) == B) * found.size * share, 0 * found.size
            return replace(
                found,
                extra=extra,
                sure_extra=none,
                lost=none,
                sure_lost=none,
                beyond=0 * found.beyond,
            )

        return check(samples, keep=keep)[0, B].evidence, asked

    first, keys = {}, [one.key for one in cohort_of(samples, None, 0).references]
    clear, asked = evidence([0.5])
    assert clear > 6 and asked == [0]
    close = next(share for share in np.geomspace(0.03, 0.2, 30) if evidence([share])[0] > 4)
    wavering, asked = evidence([1.04 * close, 0.96 * close])
    assert asked == list(range(6)) and wavering == pytest.approx(evidence([close])[0])


def test_flags_rank_by_the_share_that_they_change_under_any_seed(samples):
    stray = samples[0].membership[NK] & (np.cumsum(samples[0].membership[NK]) <= 30)
    samples[0] = regated(samples[0], {B: samples[0].membership[B] | stray})
    samples[1] = cut(samples[1], CD4, "CD45")
    for seed in (0, 1):
        findings = check(samples[:5], seed=seed)
        assert flagged(findings) == {(0, B), (1, CD4)}
        assert findings[0, B].change == pytest.approx(30 / samples[0].counts[B], abs=0.02)
        assert findings[0, B].score < 6 < 8 < findings[1, CD4].score


def test_a_sample_may_go_straight_to_a_gates_children(samples):
    members = samples[0].members & (np.arange(5) != T)
    samples[0] = replace(samples[0], members=members, drawn=np.arange(5) != T)
    findings = check(samples[:5])
    assert not flagged(findings) and (0, T) not in findings
    assert findings[0, CD4].score < 4


def test_three_samples_are_enough_and_two_are_not(samples):
    samples[0] = regated(samples[0], {NK: samples[0].membership[B]})
    assert flagged(check(samples[:3])) == {(0, NK)}
    with pytest.raises(CannotAnswer, match="Too few samples"):
        check(samples[:2])


def test_samples_of_a_few_events_break_nothing(samples):
    samples[0] = replace(make_sample(0, events=1), drawn=np.ones(5, bool))
    samples[1] = replace(make_sample(1, events=12), drawn=np.ones(5, bool))
    assert not flagged(check(samples))


def test_a_gate_that_stayed_where_it_was_while_its_cells_dimmed_is_flagged(samples):
    samples[2] = make_sample(2, shift=-0.25 * np.eye(len(MARKERS))[MARKERS.index("CD19")])
    samples = [regated(sample, {B: sample.events[:, 3] > 0.55}) for sample in samples]
    findings = check(samples)
    assert flagged(findings) == {(2, B)}
    assert "cut off" in findings[2, B].reason and "CD19" in findings[2, B].reason


def test_only_a_disputed_sample_is_put_to_all_the_voters(samples):
    samples[0] = cut(samples[0], B, "CD45")
    findings = check(samples)
    assert len(findings[0, B].peers) == 6
    assert min(len(findings[at, B].peers) for at in range(1, 7)) == 3


def test_a_gate_is_not_missed_in_a_tube_that_lacks_its_marker(samples):
    samples[4] = replace(regated(samples[4], {B: False}), drawn=np.arange(5) != B)
    unstained = np.outer(np.arange(7) == 4, np.arange(5) == B)
    findings = check(samples, unstained=unstained)
    assert not flagged(findings) and (4, B) not in findings


def test_a_flagged_gate_is_nobodys_typical_one(samples):
    typical = int(check(samples)[0, B].peers[0])
    samples[typical] = cut(samples[typical], B, "CD45")
    findings = check(samples)
    assert flagged(findings) == {(typical, B)}
    assert str(typical) not in {findings[at, B].peers[0] for at in range(7)}
