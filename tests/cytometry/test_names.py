from gatescope.core.cytometry.names import population_key


def test_case_and_spacing_do_not_count():
    assert len({*map(population_key, ("B cells", "B Cells", "b cells ", "B\u00a0cells"))}) == 1
    assert population_key("CD4+ CD8\u2212") == population_key("cd4+cd8-")


def test_signs_and_numbers_do():
    names = ("CD4+", "CD4-", "CD4", "CD4++", "cluster 1 2", "cluster 12")
    assert len({*map(population_key, names)}) == len(names)
