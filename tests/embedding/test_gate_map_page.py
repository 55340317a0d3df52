import numpy as np
from scipy.spatial.distance import cdist

from gatescope.components.embedding.gate_map import map_chart
from gatescope.components.page import View
from gatescope.core.cohort.cohort import Cohort
from gatescope.core.cohort.loading.folder import Request, StudyFolder
from support.studies import write_study


def test_both_layouts_put_each_gate_beside_its_kind(tmp_path):
    write_study(tmp_path, samples=4, events=200)
    cohort = Cohort.of(StudyFolder(Request(tmp_path)).snapshot())
    maps = [map_chart(cohort, View(layout=name)).data() for name in ("own", "sklearn")]
    assert not np.allclose(maps[0]["x"], maps[1]["x"])
    for points in maps:
        nearest = np.argsort(cdist(points[["x", "y"]], points[["x", "y"]]))[:, 1]
        assert points["gate"][nearest].tolist() == points["gate"].tolist()
