from gatescope.core.sampling.priority import steady_choice


def test_one_more_name_changes_at_most_one_of_those_chosen():
    names = [f"S{number}" for number in range(200)]
    chosen = steady_choice(names, 20)
    assert len(chosen) == 20 and chosen == sorted(chosen, key=names.index) != names[:20]
    assert set(steady_choice(names, 10)) < set(chosen)
    for left_out in names:
        fewer = [name for name in names if name != left_out]
        assert len(set(chosen) - set(steady_choice(fewer, 20))) == (left_out in chosen)
