"""GraphData: a graph in MindRecord files, with the queries that sample from it.

Each row is a node or an edge, as its `attribute` says with "n" or "e". It has its id in `first_id`, a `type`, and
perhaps a `weight`. An edge goes from `second_id` to `third_id`. `node_feature_index` lists the numbers N of a node's
features, which are in the fields `node_feature_N`, and edges have the like.
"""

from __future__ import annotations

import collections
import enum
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from msjax.base.checks import check_choice, check_int, check_number, check_type
from msjax.base.errors import bad_type, unsupported
from msjax.dataset.named.files import reading
from msjax.dataset.randomness import generator
from msjax.mindrecord import FileReader

Ids = list[int] | np.ndarray
_NONE = -1  # stands where there is no node or edge


class SamplingStrategy(enum.IntEnum):
    """Whether neighbours are equally likely, or as likely as their edges' weights."""

    RANDOM = 0
    EDGE_WEIGHT = 1


class OutputFormat(enum.IntEnum):
    """The layouts of `GraphData.get_all_neighbors`."""

    NORMAL = 0
    COO = 1
    CSR = 2


def _ids(name: str, given: Any) -> np.ndarray:
    try:
        ids = np.asarray(check_type(name, given, list, np.ndarray))
    except ValueError as error:
        raise bad_type(f"'{name}' must be an array of ints, but its rows differ in length: {given!r:.80}.") from error
    if not ids.size:
        raise RuntimeError(f"'{name}' is empty. Give at least one.")
    if ids.dtype.kind not in "iu":
        raise bad_type(f"'{name}' must hold ints, but got {given!r:.80}.")
    return ids


def _found(what: str, table: Mapping[int, Any], key: int) -> Any:
    if key not in table:
        raise RuntimeError(f"The graph has no {what} {key}.")
    return table[key]


def _result(rows: Any) -> np.ndarray:
    return np.array(rows, np.int32).squeeze()  # as in MindSpore


class _Elements:
    """The nodes, or the edges."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.by_type: dict[int, list[int]] = {}
        self.features: dict[int, dict[int, np.ndarray]] = {}

    def add(self, row: dict[str, Any]) -> None:
        self.by_type.setdefault(row["type"], []).append(row["first_id"])
        for number in np.ravel(row[f"{self.kind}_feature_index"]).tolist():
            if number >= 0:
                self.features.setdefault(number, {})[row["first_id"]] = np.ravel(row[f"{self.kind}_feature_{number}"])

    def of_type(self, kind: int) -> list[int]:
        return _found(f"{self.kind} of type", self.by_type, check_int(f"{self.kind}_type", kind))

    def gather(self, given: Ids, feature_types: Ids) -> list[np.ndarray]:
        ids, gathered = _ids(f"{self.kind}_list", given), []
        for number in _ids("feature_types", feature_types).ravel().tolist():
            values = _found(f"{self.kind} feature", self.features, number)
            zeros = np.zeros_like(next(iter(values.values())))
            rows = np.array([values.get(key, zeros) for key in ids.ravel().tolist()])
            gathered.append(rows.reshape(*ids.shape, len(zeros)).squeeze())
        return gathered


class GraphData:
    """A directed graph, held in this process. Results are int32 without axes of size 1, and -1 fills their gaps."""

    def __init__(
        self,
        dataset_file: str,
        num_parallel_workers: int | None = None,
        working_mode: str = "local",
        hostname: str = "127.0.0.1",
        port: int = 50051,
        num_client: int = 1,
        auto_shutdown: bool = True,
    ) -> None:
        if check_choice("working_mode", working_mode, ("local", "client", "server")) != "local":
            raise unsupported(f"working_mode={working_mode!r} of GraphData")
        self._nodes, self._edges = _Elements("node"), _Elements("edge")
        self._ends: dict[int, tuple[int, int]] = {}
        self._between: dict[tuple[int, int], int] = {}
        self._weights: dict[tuple[int, int], list[float]] = collections.defaultdict(list)
        rows, edges = FileReader(dataset_file).get_next(), []
        with reading(dataset_file):
            for row in rows:
                {"n": self._nodes, "e": self._edges}[row["attribute"]].add(row)
                if row["attribute"] == "e":
                    edges.append((row["first_id"], row["second_id"], row["third_id"], row.get("weight", 1)))
        types = {node: kind for kind, nodes in self._nodes.by_type.items() for node in nodes}
        self._out: dict[int, dict[int, list[int]]] = {node: {} for node in types}
        for edge, source, target, weight in edges:
            _found("node", self._out, source).setdefault(_found("node", types, target), []).append(target)
            self._weights[source, types[target]].append(weight)
            self._ends[edge] = source, target
            self._between.setdefault((source, target), edge)

    def _neighbors(self, node: int, kind: int) -> list[int]:
        self._nodes.of_type(kind)
        return _found("node", self._out, node).get(kind, [])

    def _count(self, count: int) -> int:
        if not 1 <= check_int("the number of samples", count) <= len(self._out):
            raise RuntimeError(f"The number of samples must be from 1 to {len(self._out)}, but got {count}.")
        return count

    def get_all_nodes(self, node_type: int) -> np.ndarray:
        return _result(self._nodes.of_type(node_type))

    def get_all_edges(self, edge_type: int) -> np.ndarray:
        return _result(self._edges.of_type(edge_type))

    def get_nodes_from_edges(self, edge_list: Ids) -> np.ndarray:
        """Return each edge's source and target."""
        return _result([_found("edge", self._ends, edge) for edge in _ids("edge_list", edge_list).ravel().tolist()])

    def get_edges_from_nodes(self, node_list: list[tuple[int, int]] | np.ndarray) -> np.ndarray:
        """Return the edge for each pair of a source and a target."""
        pairs = _ids("node_list", node_list).reshape(-1, 2).tolist()
        for source, _ in pairs:
            _found("node", self._out, source)
        return _result([self._between.get((source, target), _NONE) for source, target in pairs])

    def get_all_neighbors(
        self, node_list: Ids, neighbor_type: int, output_format: OutputFormat = OutputFormat.NORMAL
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Return a row of each node and its neighbours. COO gives pairs, and CSR offsets and neighbours."""
        rows = [(node, self._neighbors(node, neighbor_type)) for node in _ids("node_list", node_list).ravel().tolist()]
        if check_type("output_format", output_format, OutputFormat) is OutputFormat.COO:
            return _result([(node, other) for node, others in rows for other in others])
        sizes = [len(others) for _, others in rows]
        if output_format is OutputFormat.CSR:
            joined = [other for _, others in rows for other in others]
            return np.cumsum([0, *sizes[:-1]], dtype=np.int32), np.array(joined, np.int32)
        width = max(sizes)
        return _result([[node, *others] + [_NONE] * (width - len(others)) for node, others in rows])

    def _sample(self, node: int, count: int, kind: int, strategy: SamplingStrategy) -> list[int]:
        if node == _NONE or not (others := self._neighbors(node, kind)):
            return [_NONE] * count
        if strategy is SamplingStrategy.EDGE_WEIGHT:
            weights = np.array(self._weights[node, kind], float)
            return generator().choice(others, count, p=weights / weights.sum()).tolist()
        rounds, rest = divmod(count, len(others))  # none comes again before all have come
        sizes = [len(others)] * rounds + [rest]
        return [others[at] for size in sizes for at in generator().choice(len(others), size, replace=False)]

    def get_sampled_neighbors(
        self,
        node_list: Ids,
        neighbor_nums: Ids,
        neighbor_types: Ids,
        strategy: SamplingStrategy = SamplingStrategy.RANDOM,
    ) -> np.ndarray:
        """Return a row of each node, a sample of its neighbours, a sample of each of theirs, and so on."""
        counts = [self._count(count) for count in _ids("neighbor_nums", neighbor_nums).tolist()]
        kinds, rows = _ids("neighbor_types", neighbor_types).tolist(), []
        if len(counts) != len(kinds):
            raise RuntimeError(f"Each hop needs a count and a type, but got {counts} and {kinds}.")
        check_type("strategy", strategy, SamplingStrategy)
        for node in _ids("node_list", node_list).ravel().tolist():
            rows.append([node])
            hop = [node]
            for count, kind in zip(counts, kinds, strict=True):
                hop = [other for start in hop for other in self._sample(start, count, kind, strategy)]
                rows[-1] += hop
        return _result(rows)

    def get_neg_sampled_neighbors(self, node_list: Ids, neg_neighbor_num: int, neg_neighbor_type: int) -> np.ndarray:
        """Return a row of each node and a sample of other nodes to which it has no edge."""
        count, pool, rows = self._count(neg_neighbor_num), self._nodes.of_type(neg_neighbor_type), []
        for node in _ids("node_list", node_list).ravel().tolist():
            near = {node, *self._neighbors(node, neg_neighbor_type)}
            drawn = generator().choice(len(pool), min(count + len(near), len(pool)), replace=False).tolist()
            far = [pool[at] for at in drawn if pool[at] not in near] or [_NONE]
            rows.append([node, *(far * math.ceil(count / len(far)))[:count]])
        return _result(rows)

    def get_node_feature(self, node_list: Ids, feature_types: Ids) -> list[np.ndarray]:
        """Return an array for each feature, with zeros for a node that lacks it."""
        return self._nodes.gather(node_list, feature_types)

    def get_edge_feature(self, edge_list: Ids, feature_types: Ids) -> list[np.ndarray]:
        """Return an array for each feature, with zeros for an edge that lacks it."""
        return self._edges.gather(edge_list, feature_types)

    def graph_info(self) -> dict[str, Any]:
        """Return the types of nodes and edges, how many there are of each, and the numbers of their features."""
        info: dict[str, Any] = {}
        for part in (self._nodes, self._edges):
            info[f"{part.kind}_type"] = sorted(part.by_type)
            info[f"{part.kind}_num"] = {kind: len(ids) for kind, ids in sorted(part.by_type.items())}
            info[f"{part.kind}_feature_type"] = sorted(part.features)
        return info

    def random_walk(
        self,
        target_nodes: Ids,
        meta_path: Ids,
        step_home_param: float = 1.0,
        step_away_param: float = 1.0,
        default_node: int = -1,
    ) -> np.ndarray:
        """Walk from each node through the types of `meta_path`, with node2vec's parameters p and q."""
        home = 1 / check_number("step_home_param", step_home_param, 0, ends="(]")
        away = 1 / check_number("step_away_param", step_away_param, 0, ends="(]")
        kinds, walks = _ids("meta_path", meta_path).tolist(), []
        for node in _ids("target_nodes", target_nodes).ravel().tolist():
            walk = [node]
            for kind in kinds:
                if not (others := self._neighbors(walk[-1], kind)):
                    break
                odds = np.ones(len(others))
                if len(walk) > 1:
                    odds[:] = [
                        home if to == walk[-2] else 1 if (walk[-2], to) in self._between else away for to in others
                    ]
                walk.append(others[generator().choice(len(others), p=odds / odds.sum())])
            walks.append(walk + [check_int("default_node", default_node)] * (len(kinds) + 1 - len(walk)))
        return _result(walks)
