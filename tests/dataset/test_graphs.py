"""GraphData, on a graph of five nodes."""

import numpy as np
import pytest

import msjax.dataset as ds
from msjax.mindrecord import FileWriter

EDGES = [(1, 2, 0.0), (1, 3, 1.0), (2, 1, 1.0), (2, 4, 1.0)]


@pytest.fixture
def graph(tmp_path):
    vectors = {
        name: {"type": "int32", "shape": [-1]}
        for name in ("node_feature_index", "edge_feature_index", "node_feature_1")
    }
    ids = {name: {"type": "int64"} for name in ("first_id", "second_id", "third_id", "type")}
    blank = {**dict.fromkeys(ids, 0), **dict.fromkeys(vectors, np.array([-1])), "weight": 1.0}
    nodes = [
        {"attribute": "n", "first_id": n, "node_feature_index": [1], "node_feature_1": [n, -n]} for n in range(1, 6)
    ]
    edges = [
        {"attribute": "e", "first_id": 10 + n, "second_id": a, "third_id": b, "weight": weight}
        for n, (a, b, weight) in enumerate(EDGES)
    ]
    writer = FileWriter(tmp_path / "g")
    writer.add_schema({**ids, **vectors, "attribute": {"type": "string"}, "weight": {"type": "float32"}})
    writer.write_raw_data([blank | row for row in edges + nodes])
    writer.commit()
    return ds.GraphData(str(tmp_path / "g"))


def test_queries(graph):
    assert graph.get_all_nodes(0).tolist() == [1, 2, 3, 4, 5]
    assert graph.get_nodes_from_edges([11, 12]).tolist() == [[1, 3], [2, 1]]
    assert graph.get_edges_from_nodes([(2, 4), (4, 2)]).tolist() == [13, -1]
    assert graph.get_all_neighbors([1, 3], 0).tolist() == [[1, 2, 3], [3, -1, -1]]
    assert graph.get_all_neighbors([1, 3], 0, ds.OutputFormat.COO).tolist() == [[1, 2], [1, 3]]
    assert [x.tolist() for x in graph.get_all_neighbors([1, 2], 0, ds.OutputFormat.CSR)] == [[0, 2], [2, 3, 1, 4]]
    assert graph.get_node_feature([2, -1], [1])[0].tolist() == [[2, -2], [0, 0]]
    assert graph.graph_info()["edge_num"] == {0: 4}
    with pytest.raises(RuntimeError, match="no node 9"):
        graph.get_all_neighbors([9], 0)


def test_samples(graph):
    for _ in range(20):
        assert sorted(graph.get_sampled_neighbors([1], [4], [0])) == [1, 2, 2, 3, 3]
        assert graph.get_sampled_neighbors([1], [2, 1], [0, 0], ds.SamplingStrategy.EDGE_WEIGHT).tolist() == [
            1,
            3,
            3,
            -1,
            -1,
        ]
        assert sorted(graph.get_neg_sampled_neighbors([1], 2, 0)) == [1, 4, 5]
        assert graph.random_walk([1], [0, 0], 1e-9).tolist() in ([1, 2, 1], [1, 3, -1])
